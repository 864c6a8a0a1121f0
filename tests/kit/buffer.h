/* Bytes that a test puts together. They last until the test program ends. */
#pragma once

#include "core/base/arena.h"

struct buffer {
	bool big_endian;
	uint8_t *data;
	size_t size, capacity;
};

/* For whatever a test wants to keep. It is never freed. */
struct arena *kit_arena(void);

/* These write at an offset, and grow the buffer with zeros to reach it. */
void buffer_write(struct buffer *buffer, size_t offset, const void *data, size_t size);
void buffer_put(struct buffer *buffer, size_t offset, size_t size, uint64_t number);

/* These write at the end. */
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_add(struct buffer *buffer, size_t size, uint64_t number);
void buffer_align(struct buffer *buffer, size_t unit);

/* The path of a new file that holds the bytes. It is removed when the test program ends. */
const char *buffer_save(struct buffer buffer);
