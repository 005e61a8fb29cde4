#include "window.h"
#include "port.h"

#define STACK_PAINT 0xa5c35a3cu

static inline __attribute__((always_inline)) volatile uint32_t *stack_pointer(void)
{
    volatile uint32_t *pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}

bool window_run(const struct engine *engine, struct window_request request, uint32_t *cycles, uint32_t *stack_bytes)
{
    /* The gaps between several windows show the idle current, so the stack is left alone in them. */
    volatile uint32_t *const top = stack_pointer(), *const floor = request.windows == 1 ? port_stack_floor() : top;
    bool ok = true;
    port_quiet(true);
    for (uint32_t window = 0; ok && window < request.windows; window++) {
        port_sleep_ms(request.gap_ms);
        port_deadline_ms(request.timeout_ms);
        port_start_counting();
        for (volatile uint32_t *word = floor; word < top; word++)
            *word = STACK_PAINT;

        port_marker(true);
        const uint32_t start = port_cycles();
        for (uint32_t repeat = 0; repeat < request.repeats; repeat++)
            ok &= engine->run();
        cycles[window] = port_cycles() - start;
        port_marker(false);

        volatile uint32_t *deepest = floor;
        while (deepest < top && *deepest == STACK_PAINT)
            deepest++;
        *stack_bytes = (uint32_t)(top - deepest) * sizeof *top;
        port_deadline_ms(0);
    }
    port_sleep_ms(request.gap_ms);
    port_quiet(false);
    return ok;
}
