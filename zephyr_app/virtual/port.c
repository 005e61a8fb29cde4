/* The virtual board's port: each service is a supervisor call that host/board/virtual/machine.py answers. */
#include "port.h"
#include "runner.h"
#include "runner_config.h"

enum call { READ, WRITE, CYCLES, MARKER, QUIET, SLEEP, DEADLINE, ERASE, PROGRAM, CODE_WRITTEN, RESTART_CAUSE };

extern uint32_t stack_floor[], stack_top[];

static uint32_t call(enum call service, uintptr_t first, uintptr_t second, uintptr_t third)
{
    register uint32_t r0 __asm__("r0") = service, r1 __asm__("r1") = first;
    register uint32_t r2 __asm__("r2") = second, r3 __asm__("r3") = third;
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3) : "memory");
    return r0;
}

uint32_t port_clock_hz(void) { return RUNNER_CLOCK_HZ; }
void port_start_counting(void) {}
uint32_t port_cycles(void) { return call(CYCLES, 0, 0, 0); }
enum restart_cause port_restart_cause(void) { return call(RESTART_CAUSE, 0, 0, 0); }
const char *port_failed_action(void) { return NULL; }
uint32_t *port_stack_floor(void) { return stack_floor; }
void port_write(const uint8_t *bytes, size_t size) { call(WRITE, (uintptr_t)bytes, size, 0); }
void port_quiet(bool quiet) { call(QUIET, quiet, 0, 0); }
void port_marker(bool high) { call(MARKER, high, 0, 0); }
void port_sleep_ms(uint32_t duration_ms) { call(SLEEP, duration_ms, PORT_SETTLING_US, 0); }
void port_deadline_ms(uint32_t duration_ms) { call(DEADLINE, duration_ms, 0, 0); }
bool port_flash_erase_page(uint32_t offset) { return call(ERASE, offset, 0, 0); }
void port_code_written(const uint8_t *code, uint32_t size) { call(CODE_WRITTEN, (uintptr_t)code, size, 0); }

size_t port_read(uint8_t *bytes, size_t capacity)
{
    size_t size = 0;
    while (!size)
        size = call(READ, (uintptr_t)bytes, capacity, 0);
    return size;
}

struct port_flash port_flash(void)
{
    return (struct port_flash){(const uint8_t *)VIRTUAL_STORE_ADDRESS, RUNNER_STORE_BYTES, RUNNER_PAGE_BYTES};
}

bool port_flash_write(uint32_t offset, const void *bytes, uint32_t size)
{
    return call(PROGRAM, offset, (uintptr_t)bytes, size);
}

/* Flash appears a second time where the simulator can count reads, and charge their wait states. */
const uint8_t *port_data_address(const uint8_t *bytes)
{
    return (uintptr_t)bytes < VIRTUAL_FLASH_MIRROR ? bytes + VIRTUAL_FLASH_MIRROR : bytes;
}

void reset(void)
{
    static const struct engine *const engines[] = {&compiled_engine, NULL};
    runner_main(engines);
}

__attribute__((section(".vectors"))) const void *const vectors[] = {stack_top, (const void *)reset};
