#pragma once

#include "formats/program_headers.h"

/* `headers` has the machine and the notes of an ELF core. NULL if the core is not of a user process. */
struct image *process_core_open(struct query *q, const struct source *source,
				const struct program_headers *segments, const struct image *headers);
