/* Seeded damage to some of an image's pages, laid over its reads. The file is not changed. */
#pragma once

#include "core/base/map.h"
#include "core/image.h"

#define MAX_WOUNDS 16

enum wound_kind {
	WOUND_ZEROED_PAGE,
	WOUND_ZEROED_BYTES,
	WOUND_FLIPPED_BITS,
	WOUND_REDIRECTED_POINTERS,
	WOUND_LOOPS,
	WOUND_HUGE_NUMBERS,
	WOUND_NOISE,
	WOUND_MISPLACED_PAGE,
	WOUND_LOST_PAGE,
	WOUND_KIND_COUNT,
};

extern const char *const wound_names[WOUND_KIND_COUNT];

struct wounds {
	struct image *image;
	struct image_memory sound;
	struct map *blocks_read; /* or NULL: gathers their addresses */
	size_t count;
	struct wound {
		uint64_t address;
		enum wound_kind kind;
		enum fault_kind fault;
		uint8_t *bytes;
	} items[MAX_WOUNDS];
};

/* splitmix64. */
uint64_t next_random(uint64_t *state);

/* From now on the image is read through `wounds`, which has none yet. */
void wounds_attach(struct wounds *wounds, struct image *image);
/* Damages the block at `address`. `other` is one that it may be mistaken for. */
void wounds_add(struct wounds *wounds, enum wound_kind kind, uint64_t address, uint64_t other,
		uint64_t *random);
/* The byte at `address`, and the rest of its block, to be changed. */
uint8_t *wounds_edit(struct wounds *wounds, uint64_t address);
void wounds_lose(struct wounds *wounds, uint64_t address, enum fault_kind fault);
