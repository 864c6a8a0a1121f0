#include "core/memory/read_ahead.h"

/* Shorter runs are common, and would waste more than they gain. */
#define MISSES_BEFORE_START 16
#define MAX_WINDOW (2 * MIB)
#define WARMED_BYTES 4096
#define CACHE_LINE 64

static uint64_t next_stride(struct read_ahead *ahead, uint64_t key)
{
	bool in_order = key == ahead->last_miss + ahead->block_size;

	ahead->misses_in_order = in_order ? ahead->misses_in_order + 1 : 0;
	ahead->last_miss = key;
	if (ahead->window.size && key == ahead->window.start + ahead->window.size)
		return MIN(2 * ahead->stride, MAX_WINDOW);
	if (ahead->misses_in_order >= MISSES_BEFORE_START)
		return MIN((uint64_t)MISSES_BEFORE_START * ahead->block_size, MAX_WINDOW);
	return 0;
}

/* The window is larger than the processor's nearest caches, and much of it was written by other cores. */
static const uint8_t *warmed(const uint8_t *block)
{
	for (size_t offset = 0; offset < WARMED_BYTES; offset += CACHE_LINE)
		__builtin_prefetch(block + offset);
	return block;
}

const uint8_t *read_ahead(struct read_ahead *ahead, const struct image_memory *memory, uint64_t key)
{
	uint64_t block_size = ahead->block_size, address = key & ~(block_size - 1);

	if (range_holds(ahead->window, key) && (key - ahead->window.start) % block_size == 0)
		return warmed(ahead->blocks + (key - ahead->window.start));

	uint64_t stride = next_stride(ahead, key);

	if (stride < block_size)
		return NULL;
	if (!ahead->blocks)
		ahead->blocks = arena_alloc(ahead->arena, MAX_WINDOW, 1);
	ahead->window.size = 0;
	ahead->misses_in_order = 0;
	/*
	 * The kernel hands out memory in aligned powers of two, so a run is likeliest to end at such a
	 * boundary. A block that is not in the image fails the whole read.
	 */
	for (; stride >= block_size; stride /= 2) {
		uint64_t size = stride - (address & (stride - 1));

		if (!memory->read(memory->context, address, ahead->blocks, size)) {
			ahead->window = (struct range){ key, size };
			ahead->stride = stride;
			return ahead->blocks;
		}
	}
	return NULL;
}
