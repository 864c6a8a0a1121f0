#pragma once

#include <gelf.h>

#include "formats/source.h"

/* `headers` has the machine and the notes of an ELF core. NULL if the core is not of a user process. */
struct image *process_core_open(struct query *q, const struct source *source, Elf *elf,
				const struct image *headers);
