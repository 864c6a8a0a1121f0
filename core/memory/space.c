#include "core/memory/space.h"

#include "core/base/bytes.h"
#include "core/base/text.h"
#include "core/damage.h"
#include "core/memory/page_cache.h"
#include "core/target.h"

/* The TLB works in the smallest page size of any target, whatever the sizes of pages and blocks. */
#define GRANULE ((uint64_t)4096)
/* A read this large is a table that its reader keeps, so it goes past the cache. */
#define BULK_SIZE (64 * KIB)

struct space *space_new_direct(struct target *target, struct image_memory memory)
{
	struct space *space = NEW(&target->arena, struct space);

	*space = (struct space){ target, memory, .cache_tag = target->direct_space_count++ };
	return space;
}

struct space *space_new_paged(struct target *target, const struct paging *paging)
{
	struct space *space = NEW(&target->arena, struct space);

	*space = (struct space){ target, .physical = target->physical, .paging = *paging };
	return space;
}

/* `slim` keeps the blocks that were read. */
static void remember_blocks(struct space *space, uint64_t address, uint64_t size)
{
	struct target *target = space->target;
	uint64_t block_size = target->image->block_size;

	for (uint64_t done = 0; done < size + address % block_size; done += block_size) {
		uint64_t block = (address + done) / block_size;
		uint64_t key = block / 64 << 8 | space->cache_tag;

		map_insert(&target->arena, &target->blocks_read, key)->number |= (uint64_t)1 << block % 64;
	}
}

static enum fault_kind find_block(struct space *space, uint64_t address, const uint8_t **block)
{
	struct target *target = space->target;
	uint32_t size = target->image->block_size;

	*block = page_cache_find(target->cache, address | space->cache_tag);
	if (*block)
		return FAULT_NONE;
	if (!space->memory.read)
		return FAULT_MISSING;
	/* A running machine's memory may be a device's, so none is touched unasked. */
	if (!target->image->live &&
	    (*block = page_cache_read_ahead(target->cache, &space->memory, address | space->cache_tag))) {
		remember_blocks(space, address, size);
		return FAULT_NONE;
	}

	uint8_t *room = page_cache_reserve(target->cache);
	enum fault_kind kind = space->memory.read(space->memory.context, address, room, size);

	if (kind)
		return kind;
	page_cache_commit(target->cache, address | space->cache_tag);
	remember_blocks(space, address, size);
	*block = room;
	return FAULT_NONE;
}

/* Reads bytes that lie in one block. */
static enum fault_kind read_cached(struct space *space, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = address & (space->target->image->block_size - 1);
	const uint8_t *block;
	enum fault_kind kind = find_block(space, address - offset, &block);

	if (!kind)
		memcpy(buffer, block + offset, size);
	else if (space->memory.ragged)
		kind = space->memory.read(space->memory.context, address, buffer, size);
	return kind;
}

struct fault space_translate(struct space *space, uint64_t address, struct translation *translation)
{
	*translation = (struct translation){ 0 };
	if (!space->physical)
		return (struct fault){ FAULT_UNSUPPORTED, 0, "this address space has no page tables" };

	enum fault_kind kind = space->target->machine.arch->translate(space, address, translation);

	/* An elided page table is all zeros, since page tables are never excluded. */
	return fault_at(kind == FAULT_ELIDED ? FAULT_UNMAPPED : kind, address);
}

static bool is_empty_table(struct space *space, uint64_t entry_address)
{
	uint64_t size = MAX(space->target->machine.page_size, GRANULE), table = entry_address & ~(size - 1);
	uint8_t entries[GRANULE];

	for (uint64_t done = 0; done < size; done += GRANULE)
		if (read_cached(space->physical, table + done, entries, GRANULE) ||
		    !is_zero(entries, GRANULE))
			return false;
	return true;
}

/* A system may unmap some pages of its own. It does not do so by the gigabyte, nor keep an empty table. */
static bool suggests_lost_tables(struct space *space, struct fault fault, const struct translation *walk)
{
	if (fault.kind != FAULT_UNMAPPED || !walk->level_count)
		return fault.kind != FAULT_UNMAPPED;
	/* A space that is only on trial may be another boot's, whose addresses are as far off. */
	return (space == space->target->memory && walk->level_count + 2 <= space->paging.levels) ||
	       is_empty_table(space, walk->levels[walk->level_count - 1].address);
}

struct fault space_locate(struct space *space, uint64_t address, uint64_t *physical)
{
	struct translation translation;
	struct fault fault = space_translate(space, address, &translation);
	uint8_t byte;

	*physical = translation.physical;
	if (!fault.kind || !space->translate_fixed || !suggests_lost_tables(space, fault, &translation) ||
	    !space->translate_fixed(space->target->query, address, physical))
		return fault;
	/* Where there is no memory, the tables were right. */
	return read_cached(space->physical, *physical, &byte, 1) == FAULT_MISSING ? fault : NO_FAULT;
}

static enum fault_kind translate_cached(struct space *space, uint64_t address, uint64_t *physical)
{
	if (!space->tlb)
		space->tlb = NEW_ARRAY(&space->target->arena, struct tlb_entry, TLB_ENTRIES);
	if (space->tlb_generation != space->target->generation) {
		memset(space->tlb, 0, TLB_ENTRIES * sizeof(*space->tlb));
		space->tlb_generation = space->target->generation;
	}
	struct tlb_entry *entry = &space->tlb[address / GRANULE % TLB_ENTRIES];
	uint64_t tag = address | (GRANULE - 1); /* never 0, which marks an empty entry */

	if (entry->tag != tag) {
		struct fault fault = space_locate(space, address & ~(GRANULE - 1), physical);

		if (fault.kind)
			return fault.kind;
		*entry = (struct tlb_entry){ tag, *physical & ~(GRANULE - 1) };
	}
	*physical = entry->physical + address % GRANULE;
	return FAULT_NONE;
}

/* Reads bytes that lie in one granule. */
static enum fault_kind read_granule(struct space *space, uint64_t address, void *buffer, size_t size)
{
	if (!space->physical)
		return read_cached(space, address, buffer, size);

	uint64_t physical;
	enum fault_kind kind = translate_cached(space, address, &physical);

	if (kind)
		return kind;
	kind = read_cached(space->physical, physical, buffer, size);
	if (kind != FAULT_ELIDED || !space->elided_is_zero)
		return kind;
	remember_blocks(space->physical, physical, size);
	memset(buffer, 0, size);
	return FAULT_NONE;
}

/* How many of the `size` bytes at `address` follow each other in the image, and where they start there. */
static size_t contiguous_run(struct space *space, uint64_t address, size_t size, uint64_t *start)
{
	size_t length = 0;
	uint64_t next;

	*start = address;
	if (!space->physical)
		return size;
	if (translate_cached(space, address, start))
		return 0;
	while (length < size && !translate_cached(space, address + length, &next) && next == *start + length)
		length += GRANULE;
	return MIN(length, size);
}

/* Reads as many whole blocks as it can in one request, straight into the buffer. Gives the bytes read. */
static size_t read_bulk(struct space *space, uint64_t address, void *buffer, size_t size, bool *failed)
{
	struct space *direct = space->physical ? space->physical : space;
	uint32_t block_size = space->target->image->block_size;
	uint64_t start;

	if (address % GRANULE || !direct->memory.read)
		return 0;

	size_t length = contiguous_run(space, address, size, &start) / block_size * block_size;

	if (!length || start % block_size)
		return 0;
	*failed = direct->memory.read(direct->memory.context, start, buffer, length) != FAULT_NONE;
	if (*failed)
		return 0;
	remember_blocks(direct, start, length);
	return length;
}

struct fault space_read(struct space *space, uint64_t address, void *buffer, size_t size)
{
	uint8_t *out = buffer;
	bool bulk_failed = false; /* the slow way then finds the exact address */

	while (size) {
		size_t done = 0;

		if (size >= BULK_SIZE && !bulk_failed)
			done = read_bulk(space, address, out, size, &bulk_failed);
		if (!done) {
			done = MIN(size, GRANULE - address % GRANULE);

			enum fault_kind kind = read_granule(space, address, out, done);

			if (kind)
				return fault_at(kind, address);
		}
		address += done;
		out += done;
		size -= done;
	}
	return NO_FAULT;
}

const uint8_t *space_at_hand(const struct space *space, uint64_t address, size_t size)
{
	const struct target *target = space->target;

	if (!space->tlb || space->tlb_generation != target->generation || address % GRANULE + size > GRANULE)
		return NULL;

	const struct tlb_entry *entry = &space->tlb[address / GRANULE % TLB_ENTRIES];

	if (entry->tag != (address | (GRANULE - 1)))
		return NULL;

	uint64_t physical = entry->physical + address % GRANULE,
		 offset = physical & (target->image->block_size - 1);
	const uint8_t *block =
		page_cache_find(target->cache, (physical - offset) | space->physical->cache_tag);

	return block ? block + offset : NULL;
}

struct fault space_read_integer(struct space *space, uint64_t address, size_t size, uint64_t *number)
{
	const uint8_t *at_hand = size <= sizeof(*number) ? space_at_hand(space, address, size) : NULL;

	if (at_hand) {
		*number = decode(at_hand, size, space->target->machine.big_endian);
		return NO_FAULT;
	}

	uint8_t bytes[8];
	struct fault fault = space_read(space, address, bytes, MIN(size, sizeof(bytes)));

	*number = fault.kind ? 0 : decode(bytes, MIN(size, sizeof(bytes)), space->target->machine.big_endian);
	return fault;
}

struct fault space_read_word(struct space *space, uint64_t address, uint64_t *word)
{
	return space_read_integer(space, address, space->target->machine.word_size, word);
}

struct fault space_read_string(struct space *space, uint64_t address, size_t limit, struct arena *arena,
			       const char **string)
{
	struct text text = { arena };
	char piece[128];

	while (text.length < limit) {
		/* The string may end just before memory that cannot be read. */
		size_t size = MIN(limit - text.length, sizeof(piece) - address % sizeof(piece));
		struct fault fault = space_read(space, address, piece, size);

		if (fault.kind && space->memory.ragged)
			fault = space_read(space, address, piece, size = 1);
		if (fault.kind)
			return fault;

		size_t length = strnlen(piece, size);

		text_append(&text, piece, length);
		if (length < size)
			break;
		address += size;
	}
	*string = text_string(&text);
	return NO_FAULT;
}

struct fault space_read_copy(struct space *space, uint64_t address, size_t size, struct arena *arena,
			     const uint8_t **copy)
{
	uint8_t *bytes = arena_alloc_table(arena, size + 1);

	*copy = bytes;
	return space_read(space, address, bytes, size);
}
