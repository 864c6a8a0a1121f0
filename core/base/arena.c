#include "core/base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#if defined(__SANITIZE_ADDRESS__) || defined(INQUEST_FUZZING)
#define BLOCK_SIZE 0 /* a block for each allocation, so that the sanitizer sees its ends */
#else
#define BLOCK_SIZE (64 * KIB)
#endif

#define HUGE_PAGE_SIZE (2 * MIB)

struct arena_block {
	struct arena_block *older;
	alignas(max_align_t) char data[];
};

struct arena_cleanup {
	struct arena_cleanup *older;
	void (*release)(void *);
	void *resource;
};

static _Noreturn void give_up(struct arena *arena)
{
	if (arena->exhausted)
		arena->exhausted(arena->owner);
	abort();
}

static char *adopt_block(struct arena *arena, struct arena_block *block)
{
	if (!block)
		give_up(arena);
	block->older = arena->blocks;
	arena->blocks = block;
	return block->data;
}

static size_t block_size_of(const struct arena *arena)
{
	return arena->grows_large && BLOCK_SIZE ? HUGE_PAGE_SIZE - sizeof(struct arena_block) : BLOCK_SIZE;
}

static struct arena_block *new_block(const struct arena *arena)
{
	if (!arena->grows_large)
		return malloc(sizeof(struct arena_block) + BLOCK_SIZE);

	struct arena_block *block = aligned_alloc(HUGE_PAGE_SIZE, HUGE_PAGE_SIZE);

	if (block)
		madvise(block, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
		give_up(arena);
	/* calloc leaves a large block's pages untouched until they are used. */
	if (bytes > block_size_of(arena) / 4 || !BLOCK_SIZE)
		return adopt_block(arena, calloc(1, sizeof(struct arena_block) + bytes));

	bytes = ROUND_UP(MAX(bytes, 1), alignof(max_align_t));
	if (bytes > arena->room) {
		arena->next = adopt_block(arena, new_block(arena));
		arena->room = block_size_of(arena);
	}
	char *memory = arena->next;

	arena->next += bytes;
	arena->room -= bytes;
	return memset(memory, 0, bytes);
}

struct mapping {
	void *start;
	size_t size;
};

static void unmap(void *mapping)
{
	munmap(((struct mapping *)mapping)->start, ((struct mapping *)mapping)->size);
}

void *arena_alloc_table(struct arena *arena, size_t size)
{
	if (size < HUGE_PAGE_SIZE / 2 || size > SIZE_MAX / 2 || !BLOCK_SIZE)
		return arena_alloc(arena, size, 1);

	struct mapping *mapping = NEW(arena, struct mapping);

	arena_defer(arena, unmap, mapping);
	mapping->size = size + 2 * HUGE_PAGE_SIZE;
	mapping->start =
		mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mapping->start == MAP_FAILED)
		give_up(arena);

	char *table = (char *)ROUND_UP((uintptr_t)mapping->start, HUGE_PAGE_SIZE);

	/* A last huge page is worth clearing only if a good part of it is used. */
	madvise(table, (size + HUGE_PAGE_SIZE * 3 / 4) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return table;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size, 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);

	return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
	char small[256];
	va_list again;

	va_copy(again, arguments);
	int length = vsnprintf(small, sizeof(small), format, again);

	va_end(again);
	if (length < 0)
		give_up(arena);
	if ((size_t)length < sizeof(small))
		return arena_copy(arena, small, (size_t)length + 1);

	char *text = arena_alloc(arena, (size_t)length + 1, 1);

	vsnprintf(text, (size_t)length + 1, format, arguments);
	return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = arena_vprintf(arena, format, arguments);

	va_end(arguments);
	return text;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *resource)
{
	struct arena_cleanup *cleanup = NEW(arena, struct arena_cleanup);

	*cleanup = (struct arena_cleanup){ arena->cleanups, release, resource };
	arena->cleanups = cleanup;
}

void arena_rewind(struct arena *arena, const struct arena *mark)
{
	for (; arena->cleanups != mark->cleanups; arena->cleanups = arena->cleanups->older)
		arena->cleanups->release(arena->cleanups->resource);
	while (arena->blocks != mark->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->older;
		free(block);
	}
	arena->next = mark->next;
	arena->room = mark->room;
}

void arena_free(struct arena *arena)
{
	arena_rewind(arena, &(struct arena){ 0 });
}

void *arena_grow(struct arena *arena, const void *items, size_t *capacity, size_t size)
{
	size_t larger = *capacity ? 2 * *capacity : 8;
	void *grown = arena_alloc(arena, larger, size);

	if (items)
		memcpy(grown, items, *capacity * size);
	*capacity = larger;
	return grown;
}

void sort_elements(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, size, compare);
}

int compare_uint64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
