/* The numbers of docs/protocol.md. */
#pragma once
#include <stdint.h>

enum { PROTOCOL_VERSION = 1, MAX_CHUNK_BYTES = 2048, MAX_MESSAGE_BYTES = MAX_CHUNK_BYTES + 64 };
enum { MAX_COUNTS = 64 }; /* windows of a run, or layers of a profile, in one reply */

enum command {
    COMMAND_HELLO,
    COMMAND_BEGIN,
    COMMAND_CHUNK,
    COMMAND_LOAD,
    COMMAND_WRITE_INPUT,
    COMMAND_READ_OUTPUT,
    COMMAND_RUN,
    COMMAND_PROFILE,
    COMMAND_READ_ARENA,
    COMMAND_COUNT
};

enum status {
    STATUS_OK,
    STATUS_BAD_FRAME,
    STATUS_BAD_VERSION,
    STATUS_BAD_REQUEST,
    STATUS_NO_MODEL,
    STATUS_TOO_LARGE,
    STATUS_OUT_OF_RAM,
    STATUS_BAD_CHECKSUM,
    STATUS_BAD_MODEL,
    STATUS_FLASH_FAILED,
    STATUS_RESTARTED,
    STATUS_DRIVER_FAILED
};

struct bytes {
    uint8_t *start;
    uint32_t size;
};
