/* A detector's decision. It is the same on the device and on the computer. */
#ifndef EVOBOARD_LISTEN_H
#define EVOBOARD_LISTEN_H

#include <stdint.h>

struct listen_rule {
    int32_t labels, threshold, lock_out_steps;
};

/*
 * The label that these steps' scores report, or -1. After a score at the threshold, all must stay below it for the
 * lock-out, so that one event is reported once. `locked_steps` is the state, and starts at 0.
 */
static inline __attribute__((unused)) int listen_decide(const struct listen_rule *rule, const int8_t *scores,
                                                        int32_t steps, int32_t *locked_steps)
{
    int event = -1;
    for (int32_t step = 0; step < steps; step++, scores += rule->labels) {
        int best = 0;
        for (int label = 1; label < rule->labels; label++)
            if (scores[label] > scores[best])
                best = label;
        if (scores[best] >= rule->threshold) {
            if (*locked_steps == 0 && event < 0)
                event = best;
            *locked_steps = rule->lock_out_steps;
        } else if (*locked_steps > 0) {
            --*locked_steps;
        }
    }
    return event;
}

#endif
