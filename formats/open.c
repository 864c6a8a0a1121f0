/* Picks the reader for a file. */
#include "core/target.h"
#include "formats/formats.h"

struct image *image_open(struct query *q, const char *path)
{
	const struct source *source = source_open(q, path);
	const char *raw = target_setting(q->target, "raw");
	struct image *image = raw ? raw_open(q, source, raw) : kdump_open(q, source);

	if (!image)
		image = elf_core_open(q, source);
	if (!image)
		query_fail(q, "%s is not a crash dump: give a vmcore, in kdump or ELF format", path);
	return image;
}
