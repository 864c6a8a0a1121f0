/*
 * The program headers of an ELF core. libelf cannot give them for a flattened stream or a block device, and
 * silently stops at 65,535 in a file that has lost its end.
 */
#pragma once

#include <gelf.h>

#include "formats/source.h"

struct program_headers {
	const uint8_t *bytes;
	size_t count;
	bool is_64_bit, big_endian;
};

/* Failures end the query. */
struct program_headers program_headers_read(struct query *q, const struct source *source,
					    const GElf_Ehdr *file);
GElf_Phdr program_header(const struct program_headers *headers, size_t index);
