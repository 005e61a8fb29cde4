#pragma once

/* The hardware watchdog is the last resort, for a model that has disabled interrupts. */
enum { WATCHDOG_MS = 30000, WATCHDOG_FEED_MS = 5000 };

void supervision_feed_watchdog(void);
