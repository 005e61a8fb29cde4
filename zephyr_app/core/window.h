/* Runs inferences with the marker pin high and everything else at rest. */
#pragma once
#include "engine.h"

struct window_request {
    uint32_t windows, repeats, gap_ms, timeout_ms;
};

/* Fills in the cycles of each window, and for a single window the deepest use of the stack. */
bool window_run(const struct engine *engine, struct window_request request, uint32_t *cycles, uint32_t *stack_bytes);
