/* Reads stored memory on every core, to tell the few pieces that a scan must look at from the rest. */
#pragma once

#include "core/memory/scan.h"

/* Calls `look` in order for what the scan's `may_match` passes, what cannot be read, and their overlaps. */
void sieve_stored(struct query *q, const struct scan *scan, const struct image_memory *memory,
		  void (*look)(void *context, struct range range), void *context);
