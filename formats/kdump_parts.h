/* An open kdump file, or the parts of a split one: shared by the reader and the census. */
#pragma once

#include "core/base/bytes.h"
#include "core/base/crew.h"
#include "formats/kdump.h"

struct part {
	const struct source *source;
	struct kdump_header header;
	uint64_t first_rank; /* how many stored pages come before this part's */
};

/* Pages whose descriptors are all this many places from where the bitmap says. */
struct stretch {
	struct range pages;
	int64_t shift;
};

struct kdump {
	struct image image;
	ARRAY(struct part) parts;
	const struct kdump_header *header;
	struct page_bitmap *existing, *stored;
	/* Only if the bitmap is damaged: the pages that can still be found, and how many cannot. */
	ARRAY(struct stretch) stretches;
	uint64_t unplaced;
	struct crew *crew;
	struct worker {
		struct decompressor *decompressor;
		uint8_t *compressed;
		struct descriptor_cache *descriptors;
	} workers[MAX_WORKERS];
};

struct descriptor {
	uint64_t offset;
	uint32_t size, flags;
};

static inline struct descriptor decode_descriptor(const struct part *part, const uint8_t *bytes)
{
	bool big_endian = part->header.machine.big_endian;

	return (struct descriptor){ decode64(bytes, big_endian), decode32(bytes + 8, big_endian),
				    decode32(bytes + 12, big_endian) };
}

static inline enum fault_kind check_descriptor(const struct part *part, struct descriptor descriptor)
{
	/* A capture that was killed leaves its last descriptors zero, whatever the header says. */
	if (!descriptor.offset && !descriptor.size)
		return FAULT_TRUNCATED;
	if (descriptor.offset < part->header.descriptors || !descriptor.size ||
	    descriptor.size > part->header.block_size)
		return FAULT_CORRUPT;
	return descriptor.offset > part->source->size - descriptor.size ? FAULT_TRUNCATED : FAULT_NONE;
}

static inline enum fault_kind read_descriptors(const struct part *part, uint64_t rank, size_t count,
					       uint8_t *bytes)
{
	return source_read(part->source,
			   part->header.descriptors + (rank - part->first_rank) * KDUMP_DESCRIPTOR_SIZE,
			   bytes, count * KDUMP_DESCRIPTOR_SIZE);
}

/* Whether the bitmap of stored pages was never written beyond its first `rank` bits that are set. */
bool kdump_bitmap_ends_early(struct kdump *kdump, uint64_t rank);
/* Whether it lists another number of pages than were written. */
bool kdump_bitmap_is_damaged(struct kdump *kdump, uint64_t *listed, uint64_t *planned);
/* If so, finds the stretches and notes the loss. */
void kdump_check_bitmap(struct query *q, struct kdump *kdump);
/* Corrects the rank that a damaged bitmap gives a page. The same holds for the pages up to `end`. */
enum fault_kind kdump_mend_rank(const struct kdump *kdump, uint64_t page, uint64_t *rank, uint64_t *end);
/* The page of one descriptor of the first part. */
enum fault_kind kdump_read_stored(const struct kdump *kdump, uint64_t rank, uint8_t *page);
struct image_census kdump_census(struct query *q, struct image *image);
