/* The containers. Each opener gives NULL if the source is not of its format, and fails if it is but is
 * broken. */
#pragma once

#include "formats/source.h"

struct image *kdump_open(struct query *q, const struct source *source);
/* `description` is ARCH[@ADDRESS]. */
struct image *raw_open(struct query *q, const struct source *source, const char *description);
struct image *elf_core_open(struct query *q, const struct source *source);
