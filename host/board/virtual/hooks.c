/* The two Unicorn callbacks that run too often for Python. The structure mirrors `Clock` in clock.py. */
#include <stdint.h>

struct priced_block {
    uint32_t address, size, cycles;
};

struct clock {
    uint64_t cycles, deadline_cycles;
    uint32_t (*price)(uint32_t address, uint32_t size);
    int (*stop)(void *unicorn);
    const uint8_t *flash;
    struct priced_block *blocks;
    uint32_t *cache_tags;
    uint32_t block_mask, line_mask, line_bits, flash_bytes;
    uint32_t refill_cycles, miss_cycles, read_cycles, fall_through_address;
};

void enter_block(void *unicorn, uint64_t start, uint32_t size, struct clock *clock)
{
    const uint32_t address = (uint32_t)start;
    struct priced_block *block = &clock->blocks[address >> 1 & clock->block_mask];
    if (block->address != address || block->size != size)
        *block = (struct priced_block){address, size, clock->price(address, size)};
    uint32_t cycles = block->cycles + (address != clock->fall_through_address) * clock->refill_cycles;
    clock->fall_through_address = address + size;
    if (address < clock->flash_bytes) {
        const uint32_t last_line = (address + size - 1) >> clock->line_bits;
        for (uint32_t line = address >> clock->line_bits; line <= last_line; line++) {
            uint32_t *tag = &clock->cache_tags[line & clock->line_mask];
            cycles += (*tag != ~line) * clock->miss_cycles;
            *tag = ~line;
        }
    }
    clock->cycles += cycles;
    if (clock->cycles > clock->deadline_cycles)
        clock->stop(unicorn);
}

uint64_t read_flash(void *unicorn, uint64_t offset, unsigned size, struct clock *clock)
{
    (void)unicorn;
    uint32_t word;
    __builtin_memcpy(&word, clock->flash + offset, sizeof word);
    clock->cycles += clock->read_cycles;
    return size < sizeof word ? word & ((1u << 8 * size) - 1) : word;
}
