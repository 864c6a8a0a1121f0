/*
 * Reading memory in order to search it. This goes straight to the image, so it neither flushes the page
 * cache nor counts as pages for `slim`.
 */
#pragma once

#include "core/symbols/kallsyms.h"
#include "walkers/linux/linux.h"

/* No kernel's image is larger. */
#define MAX_KERNEL_SIZE (512 * MIB)

/* At least this range of physical memory, in the scratch arena. What the dump lacks is zeros. */
struct window physical_window(struct query *q, struct range range);
/* The same for a part of the kernel's image, which is contiguous. It is empty if `start` is not mapped. */
struct window kernel_window(struct query *q, uint64_t start, uint64_t end);
/* The part of the image that holds the kernel's constants, and maybe more. It needs the symbols. */
struct window constants_window(struct query *q);

struct scan {
	const char *wanted; /* for the progress lines */
	/* If not 0, only so many bytes at the start of each page matter, and a piece may hold no more. */
	size_t page_head;
	/* Is given each piece of stored memory, in order. False ends the scan. */
	bool (*visit)(struct query *q, struct window piece, void *context);
	void *context;
};

void scan_physical(struct query *q, const struct scan *scan);
