#pragma once
#include "engine.h"

/* Answers the host for ever. `engines` ends with a null pointer. */
__attribute__((noreturn)) void runner_main(const struct engine *const *engines);
