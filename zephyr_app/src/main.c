#include "runner.h"
#include <stddef.h>

extern const struct engine tflm_engine;

int main(void)
{
    static const struct engine *const engines[] = {&compiled_engine, &tflm_engine, NULL};
    runner_main(engines);
}
