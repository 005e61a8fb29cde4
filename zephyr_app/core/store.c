/*
 * Each model starts on the page after its predecessor, so wear spreads over the whole partition. A record's
 * header serves only to find that page again after a restart: no model is ever trusted across one.
 */
#include "store.h"
#include "frame.h"
#include "port.h"
#include "runner_config.h"
#include <string.h>

#define RECORD_MAGIC 0x31525645u

struct record {
    uint32_t magic, serial, size, check;
};

static uint8_t arena[RUNNER_ARENA_BYTES] __attribute__((aligned(STORE_ALIGNMENT_BYTES)));
static struct port_flash flash;
static uint32_t next_page, next_serial, erased_end;
static struct {
    struct bytes model;
    uint32_t checksum, received;
    bool in_ram;
} upload;

static uint32_t record_check(const struct record *record)
{
    return frame_crc32((const uint8_t *)record, offsetof(struct record, check));
}

static void step_past(uint32_t page, const struct record *record)
{
    const uint32_t pages = (sizeof *record + record->size + flash.page_bytes - 1) / flash.page_bytes;
    next_page = page + pages * flash.page_bytes;
    next_serial = record->serial + 1;
}

void store_init(void)
{
    flash = port_flash();
    for (uint32_t page = 0; page < flash.size_bytes; page += flash.page_bytes) {
        const struct record *record = (const struct record *)(flash.base + page);
        if (record->magic == RECORD_MAGIC && record->check == record_check(record) && record->serial >= next_serial)
            step_past(page, record);
    }
}

uint32_t store_flash_capacity_bytes(void) { return flash.size_bytes - sizeof(struct record); }

static enum status write_flash(uint32_t offset, const void *bytes, uint32_t size)
{
    for (; erased_end < offset + size; erased_end += flash.page_bytes)
        if (!port_flash_erase_page(erased_end))
            return STATUS_FLASH_FAILED;
    return port_flash_write(offset, bytes, size) ? STATUS_OK : STATUS_FLASH_FAILED;
}

enum status store_begin(uint32_t size, uint32_t checksum, bool in_ram)
{
    memset(&upload, 0, sizeof upload);
    if (size > (in_ram ? sizeof arena : store_flash_capacity_bytes()))
        return STATUS_TOO_LARGE;
    if (!size || size % STORE_ALIGNMENT_BYTES)
        return STATUS_BAD_REQUEST;
    upload.checksum = checksum;
    upload.in_ram = in_ram;
    if (in_ram) {
        upload.model = (struct bytes){arena + sizeof arena - size, size};
        return STATUS_OK;
    }
    struct record record = {RECORD_MAGIC, next_serial, size, 0};
    record.check = record_check(&record);
    const uint32_t page = next_page > store_flash_capacity_bytes() - size ? 0 : next_page;
    step_past(page, &record);
    erased_end = page;
    upload.model = (struct bytes){(uint8_t *)flash.base + page + sizeof record, size};
    return write_flash(page, &record, sizeof record);
}

enum status store_append(uint32_t offset, const uint8_t *bytes, uint32_t size)
{
    if (!upload.model.size)
        return STATUS_NO_MODEL;
    if (offset != upload.received || size > upload.model.size - offset || size % STORE_ALIGNMENT_BYTES)
        return STATUS_BAD_REQUEST;
    upload.received += size;
    if (!upload.in_ram)
        return write_flash((uint32_t)(upload.model.start - flash.base) + offset, bytes, size);
    memcpy(upload.model.start + offset, bytes, size);
    return STATUS_OK;
}

enum status store_finish(struct bytes *model)
{
    if (!upload.model.size || upload.received != upload.model.size)
        return STATUS_NO_MODEL;
    port_code_written(upload.model.start, upload.model.size);
    if (frame_crc32(upload.model.start, upload.model.size) != upload.checksum)
        return STATUS_BAD_CHECKSUM;
    *model = upload.model;
    return STATUS_OK;
}

struct bytes store_arena(void)
{
    return (struct bytes){arena, sizeof arena - (upload.in_ram ? upload.model.size : 0)};
}
