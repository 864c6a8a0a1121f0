/*
 * Reads ahead of a walk that goes through blocks in order, as one over a freshly filled slab cache does. A
 * large read takes few system calls and is decompressed on every core. The blocks stay in a window of their
 * own, so such a walk neither fills the page cache nor flushes it.
 */
#pragma once

#include "core/image.h"

struct read_ahead {
	struct arena *arena;
	uint32_t block_size;

	uint8_t *blocks;
	struct range window; /* of keys, as in the page cache */
	uint64_t stride; /* the size that the last window was meant to have */
	uint64_t last_miss, misses_in_order;
};

/*
 * For a block that the page cache lacks. NULL if it should be read by itself; else it is valid until the next
 * call.
 */
const uint8_t *read_ahead(struct read_ahead *ahead, const struct image_memory *memory, uint64_t key);
