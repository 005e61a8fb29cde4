/* What the runner needs from the machine it runs on. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum restart_cause { RESTART_POWER_ON, RESTART_FAULT, RESTART_TIMEOUT };

enum { PORT_SETTLING_US = 500 };

struct port_flash {
    const uint8_t *base; /* memory-mapped, and executable */
    uint32_t size_bytes, page_bytes;
};

uint32_t port_clock_hz(void);
/* Called before each use of the counter, because a debugger that detaches switches it off. */
void port_start_counting(void);
uint32_t port_cycles(void);
enum restart_cause port_restart_cause(void);
/* The first thing that a driver refused to do, or null. */
const char *port_failed_action(void);
/* The lowest word of the runner's stack that may be overwritten. */
uint32_t *port_stack_floor(void);

/* Waits for at least one byte. */
size_t port_read(uint8_t *bytes, size_t capacity);
void port_write(const uint8_t *bytes, size_t size);

/* While quiet, the link is off and nothing else runs. */
void port_quiet(bool quiet);
void port_marker(bool high);
/* After a sleep, the core stays busy for PORT_SETTLING_US, in which a power profiler changes its range. */
void port_sleep_ms(uint32_t duration_ms);
/* Restarts the machine unless called again in time. 0 cancels. */
void port_deadline_ms(uint32_t duration_ms);

struct port_flash port_flash(void);
bool port_flash_erase_page(uint32_t offset);
bool port_flash_write(uint32_t offset, const void *bytes, uint32_t size);
/* Makes freshly written bytes safe to execute. */
void port_code_written(const uint8_t *code, uint32_t size);
/* The address at which to read `bytes` as data. */
const uint8_t *port_data_address(const uint8_t *bytes);
