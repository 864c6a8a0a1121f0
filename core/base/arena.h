/* Memory that is freed all at once, so that a command can be abandoned at any point without a leak. */
#pragma once

#include <stdarg.h>

#include "core/base/common.h"

struct arena {
	struct arena_block *blocks;
	struct arena_cleanup *cleanups;
	char *next;
	size_t room;
	/* Called when memory runs out. It must not return, so no allocation needs a check. */
	void (*exhausted)(void *owner);
	void *owner;
	bool grows_large; /* so it takes huge pages, which saves most of the cost of faulting memory in */
};

/* Zeroed memory for `count` things of `size` bytes. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
/* The same in huge pages, for megabytes that will all be written. */
void *arena_alloc_table(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_strndup(struct arena *arena, const char *text, size_t limit) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments);

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* Ties a file descriptor, a library's handle or the like to the arena. The newest is released first. */
void arena_defer(struct arena *arena, void (*release)(void *), void *resource);

/* A copy of the arena is a mark: rewinding to it frees all that came after it. */
void arena_rewind(struct arena *arena, const struct arena *mark);
void arena_free(struct arena *arena);

/* A growing array. Start it zeroed: `ARRAY(uint64_t) pages = { 0 }; PUSH(arena, &pages, address);` */
#define ARRAY(type)                     \
	struct {                        \
		typeof(type) *items;    \
		size_t count, capacity; \
	}

#define PUSH(arena, array, ...)                                                                        \
	({                                                                                             \
		typeof(array) array_ = (array);                                                        \
		typeof(*array_->items) element_ = __VA_ARGS__;                                         \
		if (!array_->items || array_->count == array_->capacity)                               \
			array_->items =                                                                \
				arena_grow(arena, array_->items, &array_->capacity, sizeof(element_)); \
		array_->items[array_->count] = element_;                                               \
		&array_->items[array_->count++];                                                       \
	})

/* `element` points at each element in turn. */
#define FOR_EACH_IN(element, array)                                                                    \
	for (typeof(*(array).items) *element = (array).items; /* NOLINT(bugprone-macro-parentheses) */ \
	     (element) && (element) < (array).items + (array).count; (element)++)

#define SORT(array, compare) sort_elements((array).items, (array).count, sizeof(*(array).items), compare)

void *arena_grow(struct arena *arena, const void *items, size_t *capacity, size_t size)
	__attribute__((returns_nonnull));
void sort_elements(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* For a comparison function: negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int compare_uint64(const void *a, const void *b);
