/*
 * The UART. The host sends one frame and waits for its reply, and a whole frame fits the buffer. So nothing
 * arrives while flash stalls the core, and the probe's unreliable RTS and CTS lines are not needed.
 */
#include "port.h"
#include "protocol.h"
#include "runner_config.h"
#include "supervision.h"
#include <zephyr/drivers/uart.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/pm/device.h>
#include <zephyr/sys/ring_buffer.h>

#define UART_NODE DT_CHOSEN(zephyr_console)
#define SAFE_PACKET_BYTES 42

BUILD_ASSERT(DT_PROP(UART_NODE, current_speed) == RUNNER_BAUD, "board.overlay and board.toml disagree on the baud rate");

static const struct device *const uart = DEVICE_DT_GET(UART_NODE);
static K_SEM_DEFINE(arrived, 0, 1);
RING_BUF_DECLARE(received, 2 * (MAX_MESSAGE_BYTES + 8));

static void on_interrupt(const struct device *device, void *unused)
{
    uart_irq_update(device);
    for (uint8_t byte; uart_fifo_read(device, &byte, 1) == 1;)
        ring_buf_put(&received, &byte, 1);
    k_sem_give(&arrived);
}

size_t port_read(uint8_t *bytes, size_t capacity)
{
    for (;;) {
        supervision_feed_watchdog();
        /* With one writer and one reader, the ring buffer needs no lock. */
        const size_t size = ring_buf_get(&received, bytes, capacity);
        if (size)
            return size;
        k_sem_take(&arrived, K_MSEC(WATCHDOG_FEED_MS));
    }
}

/* A J-Link can damage long USB packets, so it gets time to pass on each short one. */
void port_write(const uint8_t *bytes, size_t size)
{
    for (size_t sent = 1; sent <= size; sent++) {
        uart_poll_out(uart, *bytes++);
        if (sent % SAFE_PACKET_BYTES == 0)
            k_msleep(1);
    }
}

void port_quiet(bool quiet)
{
    if (quiet) {
        uart_irq_rx_disable(uart);
        supervision_check(pm_device_action_run(uart, PM_DEVICE_ACTION_SUSPEND), "suspending the UART");
    } else {
        supervision_check(pm_device_action_run(uart, PM_DEVICE_ACTION_RESUME), "resuming the UART");
        uart_irq_rx_enable(uart);
    }
}

static int start_link(void)
{
    supervision_check(uart_irq_callback_set(uart, on_interrupt), "setting up the UART");
    uart_irq_rx_enable(uart);
    return 0;
}

SYS_INIT(start_link, APPLICATION, CONFIG_APPLICATION_INIT_PRIORITY);
