/* Brings the runner back after a model has faulted or hung, and remembers why. */
#include "supervision.h"
#include "port.h"
#include <zephyr/drivers/hwinfo.h>
#include <zephyr/drivers/watchdog.h>
#include <zephyr/fatal.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/reboot.h>

#define NOTE_MAGIC 0x5eed0000u

#if defined(CONFIG_IWDG_STM32) && !defined(CONFIG_WDT_DISABLE_AT_BOOT)
#error "board.conf needs CONFIG_WDT_DISABLE_AT_BOOT=y, or the watchdog resets the chip every 100 ms"
#endif

static const struct device *const watchdog = DEVICE_DT_GET(DT_ALIAS(watchdog0));
static int watchdog_channel;
static __noinit volatile uint32_t note_across_restart;
static enum restart_cause cause;
static const char *failed_action;

static FUNC_NORETURN void restart(enum restart_cause reason)
{
    note_across_restart = NOTE_MAGIC + reason;
    sys_reboot(SYS_REBOOT_COLD);
}

void k_sys_fatal_error_handler(unsigned int reason, const struct arch_esf *frame) { restart(RESTART_FAULT); }

static void on_deadline(struct k_timer *timer) { restart(RESTART_TIMEOUT); }

static K_TIMER_DEFINE(deadline, on_deadline, NULL);

enum restart_cause port_restart_cause(void) { return cause; }

const char *port_failed_action(void) { return failed_action; }

void supervision_check(int result, const char *action)
{
    if (result < 0 && !failed_action)
        failed_action = action;
}

void supervision_feed_watchdog(void) { supervision_check(wdt_feed(watchdog, watchdog_channel), "feeding the watchdog"); }

void port_deadline_ms(uint32_t duration_ms)
{
    supervision_feed_watchdog();
    if (duration_ms)
        k_timer_start(&deadline, K_MSEC(duration_ms), K_NO_WAIT);
    else
        k_timer_stop(&deadline);
}

static int start_supervision(void)
{
    uint32_t hardware_causes = 0;
    supervision_check(hwinfo_get_reset_cause(&hardware_causes), "reading the cause of the reset");
    supervision_check(hwinfo_clear_reset_cause(), "clearing the cause of the reset");
    if (note_across_restart == NOTE_MAGIC + RESTART_FAULT)
        cause = RESTART_FAULT;
    else if (note_across_restart == NOTE_MAGIC + RESTART_TIMEOUT || hardware_causes & RESET_WATCHDOG)
        cause = RESTART_TIMEOUT;
    note_across_restart = 0;

    const struct wdt_timeout_cfg timeout = {.window.max = WATCHDOG_MS, .flags = WDT_FLAG_RESET_SOC};
    watchdog_channel = wdt_install_timeout(watchdog, &timeout);
    supervision_check(watchdog_channel, "setting the watchdog's timeout");
    if (watchdog_channel >= 0)
        supervision_check(wdt_setup(watchdog, WDT_OPT_PAUSE_HALTED_BY_DBG), "starting the watchdog");
    return 0;
}

SYS_INIT(start_supervision, APPLICATION, CONFIG_APPLICATION_INIT_PRIORITY);
