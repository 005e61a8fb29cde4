/* Something that runs models. */
#pragma once
#include "protocol.h"
#include <stdbool.h>

struct model_facts {
    uint32_t arena_bytes, layers, inputs, outputs;
};

struct engine {
    const char *name;
    const char *operators; /* separated by spaces; empty where the host decides */
    /* Also clears a recurrent model's state. */
    enum status (*load)(struct bytes model, struct bytes arena, struct model_facts *facts);
    struct bytes (*input)(uint32_t index);
    struct bytes (*output)(uint32_t index);
    bool (*run)(void);
    /* Runs at least the layers below first + count, and times the last `count` of those. */
    bool (*profile)(uint32_t first, uint32_t count, uint32_t *cycles);
};

extern const struct engine compiled_engine;

/* Text for the next error reply. */
void runner_explain(const char *text);
