/* The kernel's compressed symbol table, decoded where it lies in memory. */
#pragma once

#include "core/symbols/symbols.h"

struct space;

/* The addresses of the tables. Those that a kernel lacks are 0. */
struct kallsyms_location {
	uint64_t count, names, token_table, token_index;
	uint64_t offsets, relative_base; /* or, in the oldest encoding: */
	uint64_t addresses;
	/* Nothing announces the encoding of addresses, so each is tried against one that is known. */
	const char *anchor_name;
	uint64_t anchor_address;
};

struct fault kallsyms_open(struct query *q, struct space *space, const struct kallsyms_location *location,
			   struct symbol_table **table);
