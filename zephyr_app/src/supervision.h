#pragma once

/* The hardware watchdog is the last resort, for a model that has disabled interrupts. */
enum { WATCHDOG_MS = 30000, WATCHDOG_FEED_MS = 5000 };

void supervision_feed_watchdog(void);
/* Takes a driver's result. Zephyr ignores a failed start-up function, so the runner tells the host itself. */
void supervision_check(int result, const char *action);
