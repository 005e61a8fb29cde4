/* SLIP frames that end in a CRC-32. */
#pragma once
#include "protocol.h"
#include <stdbool.h>

struct frame {
    const uint8_t *message;
    uint32_t size, checksum;
};

uint32_t frame_crc32(const uint8_t *bytes, uint32_t size);
/* Waits for a frame, which stays valid until the next call. False if it is damaged or too long. */
bool frame_receive(struct frame *frame);
void frame_send(const uint8_t *message, uint32_t size);
