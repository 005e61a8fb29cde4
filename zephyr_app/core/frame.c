#include "frame.h"
#include "port.h"
#include <string.h>

enum { END = 0xc0, ESCAPE = 0xdb, ESCAPED_END = 0xdc, ESCAPED_ESCAPE = 0xdd };
enum { CHECKSUM_BYTES = 4, BATCH_BYTES = 256 };

uint32_t frame_crc32(const uint8_t *bytes, uint32_t size)
{
    static uint32_t table[256];
    const bool has_table = table[255] != 0;
    for (uint32_t byte = 0; !has_table && byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    uint32_t crc = UINT32_MAX;
    while (size--)
        crc = crc >> 8 ^ table[(crc ^ *bytes++) & 0xff];
    return ~crc;
}

static uint8_t next_byte(void)
{
    static uint8_t batch[BATCH_BYTES];
    static size_t used, filled;
    if (used == filled) {
        filled = port_read(batch, sizeof batch);
        used = 0;
    }
    return batch[used++];
}

bool frame_receive(struct frame *frame)
{
    static uint8_t content[MAX_MESSAGE_BYTES + CHECKSUM_BYTES];
    uint32_t size = 0;
    bool escaped = false, too_long = false;
    for (;;) {
        uint8_t byte = next_byte();
        if (byte == END && size)
            break;
        const bool follows_escape = escaped;
        escaped = byte == ESCAPE;
        if (byte == END || byte == ESCAPE)
            continue;
        if (follows_escape)
            byte = byte == ESCAPED_END ? END : ESCAPE;
        if (size < sizeof content)
            content[size++] = byte;
        else
            too_long = true;
    }
    if (too_long || size <= CHECKSUM_BYTES)
        return false;
    frame->message = content;
    frame->size = size - CHECKSUM_BYTES;
    memcpy(&frame->checksum, content + frame->size, CHECKSUM_BYTES);
    return frame->checksum == frame_crc32(content, frame->size);
}

void frame_send(const uint8_t *message, uint32_t size)
{
    const uint32_t checksum = frame_crc32(message, size);
    uint8_t batch[BATCH_BYTES];
    size_t filled = 0;
    batch[filled++] = END;
    for (uint32_t i = 0; i < size + CHECKSUM_BYTES; i++) {
        uint8_t byte = i < size ? message[i] : (uint8_t)(checksum >> 8 * (i - size));
        if (byte == END || byte == ESCAPE) {
            batch[filled++] = ESCAPE;
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        batch[filled++] = byte;
        if (filled + 2 >= sizeof batch) {
            port_write(batch, filled);
            filled = 0;
        }
    }
    batch[filled++] = END;
    port_write(batch, filled);
}
