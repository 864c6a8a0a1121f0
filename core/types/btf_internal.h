/* Shared by the two halves of the BTF reader: btf_index.c finds records, btf_decode.c turns them into types.
 */
#pragma once

#include "core/base/bytes.h"
#include "core/types/btf.h"

#define BTF_RECORD_SIZE 12

enum btf_kind {
	BTF_INT = 1,
	BTF_PTR,
	BTF_ARRAY,
	BTF_STRUCT,
	BTF_UNION,
	BTF_ENUM,
	BTF_FWD,
	BTF_TYPEDEF,
	BTF_VOLATILE,
	BTF_CONST,
	BTF_RESTRICT,
	BTF_FUNC,
	BTF_FUNC_PROTO,
	BTF_VAR,
	BTF_DATASEC,
	BTF_FLOAT,
	BTF_DECL_TAG,
	BTF_TYPE_TAG,
	BTF_ENUM64,
	BTF_KIND_COUNT,
};

/* An open-addressed table of records by name. */
struct btf_name_index {
	struct btf_name_slot {
		uint32_t id, name;
	} * slots;
	size_t capacity;
};

struct btf {
	struct type_source source;
	struct arena *arena;
	struct btf *base;
	bool big_endian;
	unsigned word_size;
	bool abi_char_is_signed, chars_unmarked;
	bool is_salvaged, lacks_last_types;

	const uint8_t *records;
	const char *strings;
	const uint8_t *layouts; /* the blob's own table, which lets us step over kinds newer than we are */
	size_t layout_count;
	uint32_t records_size, strings_size;
	uint32_t first_id, first_string; /* split BTF numbers on from its base */

	uint32_t count;
	uint32_t *offsets; /* of each record */
	uint8_t *kinds;
	uint32_t kind_counts[BTF_KIND_COUNT + 1];
	const struct type **decoded;
	struct btf_name_index names[NAME_VARIABLE + 1];
};

struct btf_record {
	struct btf *owner;
	unsigned kind;
	bool flag;
	uint32_t name, count, size_or_type;
	const uint8_t *data; /* what follows the common part */
};

/* Where the constants of an enum are, in 32-bit words. */
static inline size_t btf_constant_words(const struct btf_record *record)
{
	return record->kind == BTF_ENUM64 ? 3 : 2;
}

static inline uint32_t btf_word(const struct btf_record *record, size_t index)
{
	return decode32(record->data + 4 * index, record->owner->big_endian);
}

/* The two steps of btf_open(). */
struct fault btf_find_sections(struct query *q, const uint8_t *data, size_t size, struct type_source *base,
			       struct btf *btf);
struct fault btf_locate_records(struct query *q, struct btf *btf);

/* The caller makes sure that its common part is among the records. */
struct btf_record btf_record_at(struct btf *btf, size_t offset);
/* Of a record of a known kind, with its parts. */
uint64_t btf_record_size(const struct btf_record *record);
/* False for void and for an id that is out of range. */
bool btf_record(struct btf *btf, uint32_t id, struct btf_record *record);
const char *btf_string(const struct btf *btf, uint32_t offset);

const struct type *btf_type(struct btf *btf, uint32_t id);
void btf_load_members(struct type_source *source, struct type *type);
