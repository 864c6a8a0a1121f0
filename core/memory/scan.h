/* Goes through much memory in order, in large pieces that leave the page cache alone. */
#pragma once

#include "core/memory/space.h"

struct scan {
	uint64_t first, last; /* the addresses to cover */
	size_t overlap; /* a piece repeats this many bytes of the one before it, if the two meet */
	void (*visit)(struct query *q, const struct scan *scan, uint64_t address, const uint8_t *bytes,
		      size_t size);
	void *context;
	/* NULL, or a quick test of whether a match may begin in a piece. It runs on any thread. */
	bool (*may_match)(const struct scan *scan, uint64_t address, const uint8_t *bytes, size_t size);
	const bool *done; /* NULL, or what `visit` sets to end a scan of stored memory */
	const char *sought; /* NULL, or what to call it in a notice of progress */
};

/* What the image stores. What it should have stored and cannot give is reported. */
void scan_stored(struct query *q, const struct scan *scan, const struct image_memory *memory);
/* What the space maps. What it maps and cannot give is reported. It takes a step for each page. */
void scan_mapped(struct query *q, const struct scan *scan, struct space *space);
