/* Building and parsing strings. */
#pragma once

#include "core/base/arena.h"

/* A growing string: `struct text path = { arena };` */
struct text {
	struct arena *arena;
	char *data;
	size_t length, capacity;
};

void text_append(struct text *text, const char *data, size_t length);
void text_add(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2);

static inline const char *text_string(const struct text *text)
{
	return text->data ? text->data : "";
}

/* The whole of `text` as a number in `base`. With base 10, a leading 0x means hexadecimal. */
bool parse_number(const char *text, int base, uint64_t *number);
/* A copy without white space at either end. */
char *trimmed(struct arena *arena, const char *text, size_t length);
/* A number of which the last `decimals` digits, at most 19, follow a point. It is much faster than printf. */
const char *format_fixed_point(struct arena *arena, uint64_t number, unsigned decimals);
/* "512 B", "1.5 MiB". */
const char *format_size(struct arena *arena, uint64_t bytes);
/* How many insertions, deletions, changes and swaps turn one word into the other, up to `limit`. */
unsigned edit_distance(const char *a, const char *b, unsigned limit);
/* The length of the well-formed UTF-8 character at `text`, or 0. */
size_t utf8_decode(const char *text, uint32_t *character);
