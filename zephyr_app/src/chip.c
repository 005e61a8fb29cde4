/* The cycle counter, the marker pin, flash and its cache. */
#include "port.h"
#include "runner_config.h"
#include "supervision.h"
#include <cmsis_core.h>
#include <zephyr/drivers/flash.h>
#include <zephyr/drivers/gpio.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#ifdef CONFIG_SOC_NRF5340_CPUAPP
#include <hal/nrf_cache.h>
#endif

#define FLASH_NODE DT_CHOSEN(zephyr_flash)
#define STORE_OFFSET (DT_REG_SIZE(FLASH_NODE) - RUNNER_STORE_BYTES)
#define STACK_MARGIN_BYTES 64

BUILD_ASSERT(DT_PROP(FLASH_NODE, erase_block_size) == RUNNER_PAGE_BYTES, "board.toml has the wrong page size");

#ifdef CONFIG_NRF_APPROTECT_LOCK
#error "this would lock the chip again, and every later `west flash` would need --recover"
#endif

static const struct device *const flash = DEVICE_DT_GET(DT_CHOSEN(zephyr_flash_controller));
static const struct gpio_dt_spec marker = GPIO_DT_SPEC_GET(DT_PATH(zephyr_user), marker_gpios);

uint32_t port_cycles(void) { return DWT->CYCCNT; }
void port_marker(bool high) { gpio_pin_set_dt(&marker, high); }
const uint8_t *port_data_address(const uint8_t *bytes) { return bytes; }

void port_start_counting(void)
{
    DCB->DEMCR |= DCB_DEMCR_TRCENA_Msk;
    DWT->CTRL |= DWT_CTRL_CYCCNTENA_Msk;
}

uint32_t *port_stack_floor(void)
{
    return (uint32_t *)(k_current_get()->stack_info.start + STACK_MARGIN_BYTES);
}

struct port_flash port_flash(void)
{
    const uint8_t *base = (const uint8_t *)(CONFIG_FLASH_BASE_ADDRESS + STORE_OFFSET);
    return (struct port_flash){base, RUNNER_STORE_BYTES, RUNNER_PAGE_BYTES};
}

bool port_flash_erase_page(uint32_t offset) { return !flash_erase(flash, STORE_OFFSET + offset, RUNNER_PAGE_BYTES); }

bool port_flash_write(uint32_t offset, const void *bytes, uint32_t size)
{
    return !flash_write(flash, STORE_OFFSET + offset, bytes, size);
}

/* The STM32 driver resets its caches itself; Nordic's leaves that to us. */
void port_code_written(const uint8_t *code, uint32_t size)
{
#if defined(CONFIG_NRF_ENABLE_ICACHE)
    NRF_NVMC->ICACHECNF = 0;
    NRF_NVMC->ICACHECNF = NVMC_ICACHECNF_CACHEEN_Msk;
#elif defined(CONFIG_SOC_NRF5340_CPUAPP)
    nrf_cache_invalidate(NRF_CACHE);
#endif
    __DSB();
    __ISB();
}

static int start_chip(void)
{
    supervision_check(device_is_ready(flash) ? 0 : -ENODEV, "starting the flash driver");
    supervision_check(gpio_pin_configure_dt(&marker, GPIO_OUTPUT_INACTIVE), "setting up the marker pin");
    return 0;
}

SYS_INIT(start_chip, APPLICATION, CONFIG_APPLICATION_INIT_PRIORITY);
