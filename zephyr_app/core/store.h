/* Holds the one current model, in flash or at the top of the arena. */
#pragma once
#include "protocol.h"
#include <stdbool.h>

enum { STORE_ALIGNMENT_BYTES = 16 }; /* of a model's address, its size and every chunk */

void store_init(void);
uint32_t store_flash_capacity_bytes(void);
enum status store_begin(uint32_t size, uint32_t checksum, bool in_ram);
enum status store_append(uint32_t offset, const uint8_t *bytes, uint32_t size);
/* Succeeds only if every byte has arrived and reads back with the promised checksum. */
enum status store_finish(struct bytes *model);
/* The RAM that the model leaves for inference. */
struct bytes store_arena(void);
