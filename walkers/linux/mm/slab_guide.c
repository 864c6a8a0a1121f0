/* A cache's slabs often alternate with another's. The `struct page`s tell which are worth reading ahead. */
#include "core/memory/page_cache.h"
#include "core/memory/read_ahead.h"
#include "walkers/linux/mm/slab.h"

/* Every memory model keeps the `struct page`s of so many frames, aligned, in one array. */
#define GROUP_FRAMES 256
#define MAX_GAP_FRAMES 2048
#define MAX_RUN_FRAMES 32

struct slab_guide {
	struct read_guide guide;
	struct target *target; /* the query that asks may be one within ours */
	uint64_t cache, slab_frames;
	uint64_t page_struct_size, cache_offset;
	uint64_t group, group_pages; /* the last that was looked up */
};

static bool find_group(struct slab_guide *slabs, uint64_t group)
{
	struct query *q = slabs->target->query;
	struct value pages;

	if (group == slabs->group)
		return true;
	(void)CAPTURE_FAULT(q, pages = pfn_to_page(q, group * GROUP_FRAMES));
	if (pages.fault)
		return false;
	slabs->group = group;
	slabs->group_pages = pages.bits;
	return true;
}

/* A wrong answer costs only time. */
static bool begins_slab(struct slab_guide *slabs, uint64_t frame)
{
	uint64_t offset = frame % GROUP_FRAMES * slabs->page_struct_size + slabs->cache_offset, cache;

	return find_group(slabs, frame / GROUP_FRAMES) &&
	       !space_read_word(slabs->target->memory, slabs->group_pages + offset, &cache).kind &&
	       cache == slabs->cache;
}

static bool next_slabs(struct read_guide *guide, uint64_t from, struct range *range)
{
	struct slab_guide *slabs = OUTER(guide, struct slab_guide, guide);
	uint64_t size = slabs->target->machine.page_size, step = slabs->slab_frames;
	uint64_t first = from / size / step * step, end;

	for (uint64_t limit = first + MAX_GAP_FRAMES; !begins_slab(slabs, first); first += step)
		if (first >= limit)
			return false;
	for (end = first + step; end - first < MAX_RUN_FRAMES && begins_slab(slabs, end);)
		end += step;
	range->start = MAX(first * size, from);
	range->size = end * size - range->start;
	return true;
}

static void learn_cache(struct query *q, uint64_t object, struct slab_guide *slabs)
{
	struct slab_object found;

	if (find_slab_object(q, object, &found).kind)
		return;
	slabs->cache = found.slab.cache.bits;
	slabs->page_struct_size = value_or(q, SIZE_OF(q, page), 0);
	slabs->cache_offset = value_or(q, path_offset(q, SLAB_PATH(q, "slab_cache")), 0);
	slabs->slab_frames = (uint64_t)1 << value_or(q, page_order(q, found.slab.page), 0);
}

void expect_objects_like(struct query *q, uint64_t object)
{
	struct slab_guide *slabs = NEW(q->lasting, struct slab_guide);

	*slabs = (struct slab_guide){ { &q->target->physical->memory, next_slabs },
				      q->target,
				      .group = UINT64_MAX };
	if (!q->target->image->live && !CAPTURE_FAULT(q, learn_cache(q, object, slabs)).kind && slabs->cache)
		read_ahead_follow(page_cache_ahead(q->target->cache), &slabs->guide, q->lasting);
}
