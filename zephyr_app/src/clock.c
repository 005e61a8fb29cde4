/*
 * Nordic's chips run from an RC oscillator unless the crystal is asked for, and their UART is specified only with the
 * crystal. So the runner holds it while it listens and in every window, and lets it go only to sleep between windows.
 */
#include "port.h"
#include "runner_config.h"
#include "supervision.h"
#include <zephyr/init.h>
#include <zephyr/kernel.h>

#ifdef CONFIG_SOC_FAMILY_NORDIC_NRF
#include <nrfx_clock.h>
#include <zephyr/drivers/clock_control/nrf_clock_control.h>

static const struct device *const controller = DEVICE_DT_GET_ONE(nordic_nrf_clock);

static void set_exact_clock(bool exact)
{
#ifdef CONFIG_SOC_NRF5340_CPUAPP
    /* It starts at half speed, and at full speed it would draw far more in its sleep. */
    const nrf_clock_hfclk_div_t divider = exact ? NRF_CLOCK_HFCLK_DIV_1 : NRF_CLOCK_HFCLK_DIV_2;
    if (nrfx_clock_divider_set(NRF_CLOCK_DOMAIN_HFCLK, divider) != NRFX_SUCCESS)
        supervision_check(-EIO, "setting the core's speed");
#endif
    if (exact)
        supervision_check(clock_control_on(controller, CLOCK_CONTROL_NRF_SUBSYS_HF), "starting the crystal");
    else
        supervision_check(clock_control_off(controller, CLOCK_CONTROL_NRF_SUBSYS_HF), "stopping the crystal");
}
#else
BUILD_ASSERT(CONFIG_SYS_CLOCK_HW_CYCLES_PER_SEC == RUNNER_CLOCK_HZ, "board.overlay and board.toml disagree on the clock");

static void set_exact_clock(bool exact) {}
#endif

uint32_t port_clock_hz(void) { return RUNNER_CLOCK_HZ; }

void port_sleep_ms(uint32_t duration_ms)
{
    if (!duration_ms)
        return;
    set_exact_clock(false);
    k_msleep(duration_ms);
    set_exact_clock(true);
    k_busy_wait(PORT_SETTLING_US);
}

static int start_clock(void)
{
    set_exact_clock(true);
    return 0;
}

SYS_INIT(start_clock, APPLICATION, CONFIG_APPLICATION_INIT_PRIORITY);
