/* The two Unicorn callbacks that run too often for Python. The structures mirror those of clock.py. */
#include <stdint.h>

enum { MAX_POINTERS = 6, MAX_BASES = 4 };

struct base {
    uint16_t register_number; /* Unicorn's; 0 for none */
    int16_t word_offset;      /* negative for the register itself, and not the word at this offset from it */
};

/* Accesses whose alignment depends on the sum of some bases. */
struct pointer {
    struct base bases[MAX_BASES];
    uint16_t extra_cycles[4];
};

struct priced_block {
    uint32_t address, size;
    float cycles;
    uint32_t pointer_count;
    struct pointer pointers[MAX_POINTERS];
};

struct clock {
    double cycles, deadline_cycles, refill_cycles, miss_cycles, read_cycles;
    void (*price)(struct priced_block *block);
    int (*stop)(void *unicorn);
    int (*read_register)(void *unicorn, int number, void *value);
    int (*read_memory)(void *unicorn, uint64_t address, void *bytes, uint64_t size);
    const uint8_t *flash;
    struct priced_block *blocks;
    uint32_t *cache_tags;
    uint32_t block_mask, line_mask, line_bits, flash_bytes, fall_through_address;
};

static uint32_t value_of(void *unicorn, struct base base, const struct clock *clock)
{
    uint32_t value = 0;
    clock->read_register(unicorn, base.register_number, &value);
    if (base.word_offset >= 0)
        clock->read_memory(unicorn, value + (uint32_t)base.word_offset, &value, sizeof value);
    return value;
}

static uint32_t unaligned_cycles(void *unicorn, const struct priced_block *block, const struct clock *clock)
{
    uint32_t cycles = 0;
    for (uint32_t i = 0; i < block->pointer_count; i++) {
        const struct pointer *pointer = &block->pointers[i];
        uint32_t sum = 0;
        for (int j = 0; j < MAX_BASES && pointer->bases[j].register_number; j++)
            sum += value_of(unicorn, pointer->bases[j], clock);
        cycles += pointer->extra_cycles[sum % 4];
    }
    return cycles;
}

static uint32_t cache_misses(uint32_t address, uint32_t size, struct clock *clock)
{
    uint32_t misses = 0;
    const uint32_t last_line = (address + size - 1) >> clock->line_bits;
    for (uint32_t line = address >> clock->line_bits; line <= last_line; line++) {
        uint32_t *tag = &clock->cache_tags[line & clock->line_mask];
        misses += *tag != ~line;
        *tag = ~line;
    }
    return misses;
}

void enter_block(void *unicorn, uint64_t start, uint32_t size, struct clock *clock)
{
    const uint32_t address = (uint32_t)start;
    struct priced_block *block = &clock->blocks[address >> 1 & clock->block_mask];
    if (block->address != address || block->size != size) {
        *block = (struct priced_block){.address = address, .size = size};
        clock->price(block);
    }
    clock->cycles += block->cycles + unaligned_cycles(unicorn, block, clock);
    if (address != clock->fall_through_address)
        clock->cycles += clock->refill_cycles;
    clock->fall_through_address = address + size;
    if (address < clock->flash_bytes)
        clock->cycles += cache_misses(address, size, clock) * clock->miss_cycles;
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
