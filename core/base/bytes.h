/* Integers in a target's byte order. No host structure is ever laid over a dump's bytes. */
#pragma once

#include <endian.h>

#include "core/base/common.h"

static inline uint16_t decode16(const void *bytes, bool big_endian)
{
	uint16_t n;

	memcpy(&n, bytes, sizeof(n));
	return big_endian ? be16toh(n) : le16toh(n);
}

static inline uint32_t decode32(const void *bytes, bool big_endian)
{
	uint32_t n;

	memcpy(&n, bytes, sizeof(n));
	return big_endian ? be32toh(n) : le32toh(n);
}

static inline uint64_t decode64(const void *bytes, bool big_endian)
{
	uint64_t n;

	memcpy(&n, bytes, sizeof(n));
	return big_endian ? be64toh(n) : le64toh(n);
}

/* An unsigned integer of up to 8 bytes. */
static inline uint64_t decode(const void *bytes, size_t size, bool big_endian)
{
	const uint8_t *byte = bytes;
	uint64_t n = 0;

	if (size == 8)
		return decode64(bytes, big_endian);
	if (size == 4)
		return decode32(bytes, big_endian);
	for (size_t i = 0; i < size; i++)
		n = n << 8 | byte[big_endian ? i : size - 1 - i];
	return n;
}

static inline void encode(void *bytes, size_t size, bool big_endian, uint64_t n)
{
	uint8_t *byte = bytes;

	for (size_t i = 0; i < size; i++, n >>= 8)
		byte[big_endian ? size - 1 - i : i] = (uint8_t)n;
}
