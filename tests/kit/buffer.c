#include <stdlib.h>
#include <unistd.h>

#include "tests/kit/seeds.h"

static void give_up(void *unused)
{
	abort();
}

static struct arena arena = { .exhausted = give_up };

struct arena *kit_arena(void)
{
	return &arena;
}

__attribute__((destructor)) static void clean_up(void)
{
	arena_free(&arena);
}

static void grow_to(struct buffer *buffer, size_t size)
{
	while (buffer->capacity < size)
		buffer->data = arena_grow(&arena, buffer->data, &buffer->capacity, 1);
	buffer->size = MAX(buffer->size, size);
}

void buffer_write(struct buffer *buffer, size_t offset, const void *data, size_t size)
{
	grow_to(buffer, offset + size);
	if (size)
		memcpy(buffer->data + offset, data, size);
}

void buffer_put(struct buffer *buffer, size_t offset, size_t size, uint64_t number)
{
	grow_to(buffer, offset + size);
	for (size_t i = 0; i < size; i++, number >>= 8)
		buffer->data[offset + (buffer->big_endian ? size - 1 - i : i)] = (uint8_t)number;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	buffer_write(buffer, buffer->size, data, size);
}

void buffer_add(struct buffer *buffer, size_t size, uint64_t number)
{
	buffer_put(buffer, buffer->size, size, number);
}

void buffer_align(struct buffer *buffer, size_t unit)
{
	grow_to(buffer, ROUND_UP(buffer->size, unit));
}

static void remove_file(void *path)
{
	unlink(path);
}

const char *buffer_save(struct buffer buffer)
{
	char *path = arena_printf(&arena, "%s/inquest-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	int descriptor = mkstemp(path);

	assert_true(descriptor >= 0);
	arena_defer(&arena, remove_file, path);
	if (buffer.size)
		assert_int_equal(write(descriptor, buffer.data, buffer.size), buffer.size);
	close(descriptor);
	seed_save("file", buffer);
	return path;
}
