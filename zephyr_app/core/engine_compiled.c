/* Runs a blob from codegen/blob.py in place. */
#include "engine.h"
#include "port.h"

#define BLOB_MAGIC 0x31425645u
#define THUMB_BIT 1u

struct span {
    uint32_t offset, size;
};

struct blob_header {
    uint32_t magic, code_offset, constants_offset;
    struct model_facts facts;
    struct span tensors[]; /* inputs, then outputs */
};

typedef void run_layers(uint8_t *arena, const uint8_t *constants, uint32_t first, uint32_t end);

static const struct blob_header *header;
static run_layers *entry;
static const uint8_t *constants;
static uint8_t *arena_start;
static uint32_t layers;

static bool is_consistent(uint32_t size)
{
    if (size < sizeof *header || header->magic != BLOB_MAGIC || header->constants_offset > size ||
        header->code_offset >= header->constants_offset)
        return false;
    const uint64_t tensors = (uint64_t)header->facts.inputs + header->facts.outputs;
    if (sizeof *header + tensors * sizeof(struct span) > header->code_offset)
        return false;
    for (uint32_t i = 0; i < tensors; i++)
        if ((uint64_t)header->tensors[i].offset + header->tensors[i].size > header->facts.arena_bytes)
            return false;
    return true;
}

static enum status load(struct bytes model, struct bytes arena, struct model_facts *facts)
{
    header = (const struct blob_header *)model.start;
    if (!is_consistent(model.size))
        return STATUS_BAD_MODEL;
    *facts = header->facts;
    if (facts->arena_bytes > arena.size)
        return STATUS_OUT_OF_RAM;
    entry = (run_layers *)((uintptr_t)(model.start + header->code_offset) | THUMB_BIT);
    constants = port_data_address(model.start + header->constants_offset);
    arena_start = arena.start;
    layers = facts->layers;
    entry(arena_start, constants, 0, 0);
    return STATUS_OK;
}

static struct bytes tensor(uint32_t index)
{
    return (struct bytes){arena_start + header->tensors[index].offset, header->tensors[index].size};
}

static struct bytes output(uint32_t index) { return tensor(header->facts.inputs + index); }

static bool run(void)
{
    entry(arena_start, constants, 0, layers);
    return true;
}

static bool profile(uint32_t first, uint32_t count, uint32_t *cycles)
{
    for (uint32_t layer = 0; layer < first + count; layer++) {
        const uint32_t start = port_cycles();
        entry(arena_start, constants, layer, layer + 1);
        if (layer >= first)
            cycles[layer - first] = port_cycles() - start;
    }
    return true;
}

const struct engine compiled_engine = {"compiled", "", load, tensor, output, run, profile};
