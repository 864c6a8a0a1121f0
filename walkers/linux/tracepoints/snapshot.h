/* The registers and memory of one hit, put back together from what its kprobe fetched. */
#pragma once

#include "walkers/linux/tracepoints/plan.h"

/* A field of the record. A string has its NUL, or no bytes if it could not be read. */
struct fetched {
	const uint8_t *bytes;
	size_t size;
};

struct snapshot_range {
	uint64_t address;
	struct fetched fetched;
};

struct snapshot {
	const struct machine *machine;
	struct registers registers; /* by GDB's numbers */
	ARRAY(struct snapshot_range) ranges;
	ARRAY(uint64_t) readable_pages;
};

/* `values` has one for each fetch. Start the snapshot zeroed; it can be used again for the next hit. */
void snapshot_take(struct arena *arena, struct snapshot *snapshot, const struct plan *plan,
		   const struct fetched *values);
/* The bytes from `address` on that lie in one fetch. There are none if it was not read. */
struct fetched snapshot_bytes(const struct snapshot *snapshot, uint64_t address);
bool snapshot_load(const struct snapshot *snapshot, uint64_t address, size_t size, uint64_t *number);

static inline uint64_t snapshot_address(const struct snapshot *snapshot, uint64_t number)
{
	return number & low_bits(8 * snapshot->machine->word_size);
}
