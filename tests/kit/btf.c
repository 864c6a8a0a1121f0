#include "tests/kit/btf.h"

#include "tests/kit/seeds.h"

#define MAGIC 0xeb9f
#define HEADER_SIZE 24
#define ENCODING_SIGNED (1U << 24)
#define ENCODING_BOOL (4U << 24)
#define LINKAGE_GLOBAL 1

struct kit_btf kit_btf_new(bool big_endian)
{
	struct kit_btf btf = { .types.big_endian = big_endian };

	buffer_add(&btf.strings, 1, 0);
	return btf;
}

struct kit_btf kit_btf_split(const struct kit_btf *base)
{
	return (struct kit_btf){ .types.big_endian = base->types.big_endian,
				 .last_id = base->last_id,
				 .first_string = base->first_string + (uint32_t)base->strings.size };
}

struct buffer kit_btf_blob(const struct kit_btf *btf)
{
	const uint64_t words[] = { HEADER_SIZE, 0, btf->types.size, btf->types.size, btf->strings.size };
	struct buffer blob = { btf->types.big_endian };

	buffer_add(&blob, 2, MAGIC);
	buffer_append(&blob, "\1", 2); /* the version, and no flags */
	for (size_t i = 0; i < COUNT_OF(words); i++)
		buffer_add(&blob, 4, words[i]);
	buffer_append(&blob, btf->types.data, btf->types.size);
	buffer_append(&blob, btf->strings.data, btf->strings.size);
	seed_save("btf", blob);
	return blob;
}

uint32_t kit_next_id(const struct kit_btf *btf)
{
	return btf->last_id + 1;
}

static uint32_t add_word(struct kit_btf *btf, uint64_t word)
{
	buffer_add(&btf->types, 4, word);
	return btf->last_id;
}

static void add_name(struct kit_btf *btf, const char *name)
{
	add_word(btf, name ? btf->first_string + btf->strings.size : 0);
	if (name)
		buffer_append(&btf->strings, name, strlen(name) + 1);
}

uint32_t kit_record(struct kit_btf *btf, unsigned kind, const char *name, bool flag, uint32_t count,
		    uint32_t size_or_type)
{
	btf->last_id++;
	add_name(btf, name);
	add_word(btf, (uint32_t)flag << 31 | kind << 24 | count);
	return add_word(btf, size_or_type);
}

uint32_t kit_old_bitfield(struct kit_btf *btf, const char *name, uint32_t size, bool is_signed, unsigned bit,
			  unsigned bit_size)
{
	kit_record(btf, KIND_INT, name, false, 0, size);
	return add_word(btf, (is_signed ? ENCODING_SIGNED : 0) | bit << 16 | bit_size);
}

uint32_t kit_int(struct kit_btf *btf, const char *name, uint32_t size, bool is_signed)
{
	return kit_old_bitfield(btf, name, size, is_signed, 0, 8 * size);
}

uint32_t kit_bool(struct kit_btf *btf)
{
	kit_record(btf, KIND_INT, "_Bool", false, 0, 1);
	return add_word(btf, ENCODING_BOOL | 8);
}

uint32_t kit_float(struct kit_btf *btf, const char *name, uint32_t size)
{
	return kit_record(btf, KIND_FLOAT, name, false, 0, size);
}

uint32_t kit_refer(struct kit_btf *btf, enum kit_kind kind, const char *name, uint32_t target)
{
	return kit_record(btf, kind, name, false, 0, target);
}

uint32_t kit_pointer(struct kit_btf *btf, uint32_t target)
{
	return kit_refer(btf, KIND_PTR, NULL, target);
}

uint32_t kit_typedef(struct kit_btf *btf, const char *name, uint32_t target)
{
	return kit_refer(btf, KIND_TYPEDEF, name, target);
}

uint32_t kit_array(struct kit_btf *btf, uint32_t element, uint32_t length)
{
	kit_record(btf, KIND_ARRAY, NULL, false, 0, 0);
	add_word(btf, element);
	add_word(btf, 1); /* the index's type, which means nothing */
	return add_word(btf, length);
}

static uint32_t count_fields(const struct kit_field *fields)
{
	uint32_t count = 0;

	while (fields && fields[count].type)
		count++;
	return count;
}

static uint32_t add_record(struct kit_btf *btf, enum kit_kind kind, const char *name, uint32_t size,
			   const struct kit_field *fields)
{
	uint32_t count = count_fields(fields);
	bool has_bitfield = false;

	for (uint32_t i = 0; i < count; i++)
		has_bitfield |= fields[i].bit_size != 0;
	kit_record(btf, kind, name, has_bitfield, count, size);
	for (uint32_t i = 0; i < count; i++) {
		add_name(btf, fields[i].name);
		add_word(btf, fields[i].type);
		add_word(btf, fields[i].bit_size << 24 | (8 * fields[i].offset + fields[i].bit));
	}
	return btf->last_id;
}

uint32_t kit_struct(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_field *fields)
{
	return add_record(btf, KIND_STRUCT, name, size, fields);
}

uint32_t kit_union(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_field *fields)
{
	return add_record(btf, KIND_UNION, name, size, fields);
}

uint32_t kit_enum(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_constant *constants)
{
	uint32_t count = 0;
	bool is_signed = false;

	for (; constants[count].name; count++)
		is_signed |= constants[count].value < 0;
	kit_record(btf, size == 8 ? KIND_ENUM64 : KIND_ENUM, name, is_signed, count, size);
	for (uint32_t i = 0; i < count; i++) {
		add_name(btf, constants[i].name);
		add_word(btf, (uint64_t)constants[i].value);
		if (size == 8)
			add_word(btf, (uint64_t)constants[i].value >> 32);
	}
	return btf->last_id;
}

uint32_t kit_forward(struct kit_btf *btf, const char *name, bool is_union)
{
	return kit_record(btf, KIND_FWD, name, is_union, 0, 0);
}

uint32_t kit_prototype(struct kit_btf *btf, uint32_t result, const struct kit_field *parameters,
		       bool variadic)
{
	uint32_t count = count_fields(parameters);

	kit_record(btf, KIND_FUNC_PROTO, NULL, false, count + variadic, result);
	for (uint32_t i = 0; i < count + variadic; i++) {
		add_name(btf, i < count ? parameters[i].name : NULL);
		add_word(btf, i < count ? parameters[i].type : 0);
	}
	return btf->last_id;
}

uint32_t kit_variable(struct kit_btf *btf, const char *name, uint32_t type)
{
	kit_refer(btf, KIND_VAR, name, type);
	return add_word(btf, LINKAGE_GLOBAL);
}

uint32_t kit_section(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_field *variables)
{
	uint32_t count = count_fields(variables);

	kit_record(btf, KIND_DATASEC, name, false, count, size);
	for (uint32_t i = 0; i < count; i++) {
		add_word(btf, variables[i].type);
		add_word(btf, variables[i].offset);
		add_word(btf, (i + 1 < count ? variables[i + 1].offset : size) - variables[i].offset);
	}
	return btf->last_id;
}

uint32_t kit_declaration_tag(struct kit_btf *btf, const char *name, uint32_t target)
{
	kit_refer(btf, KIND_DECL_TAG, name, target);
	return add_word(btf, UINT32_MAX); /* the whole declaration, not one of its members */
}
