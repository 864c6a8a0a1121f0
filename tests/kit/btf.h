/*
 * Builds BTF as the kernel's Documentation/bpf/btf.rst describes it. Each function adds a type and gives its
 * id. A NULL name makes an anonymous one. Lists end with an entry of zeros, which the macros add:
 *
 *	uint32_t number = kit_int(btf, "int", 4, true);
 *	uint32_t link = kit_pointer(btf, kit_next_id(btf) + 1);
 *
 *	kit_struct(btf, "node", 16, FIELDS({ "next", link, 0 }, { "key", number, 8 }));
 */
#pragma once

#include "tests/kit/buffer.h"

enum kit_kind {
	KIND_INT = 1,
	KIND_PTR,
	KIND_ARRAY,
	KIND_STRUCT,
	KIND_UNION,
	KIND_ENUM,
	KIND_FWD,
	KIND_TYPEDEF,
	KIND_VOLATILE,
	KIND_CONST,
	KIND_RESTRICT,
	KIND_FUNC,
	KIND_FUNC_PROTO,
	KIND_VAR,
	KIND_DATASEC,
	KIND_FLOAT,
	KIND_DECL_TAG,
	KIND_TYPE_TAG,
	KIND_ENUM64,
};

struct kit_btf {
	struct buffer types, strings;
	uint32_t last_id, first_string;
};

struct kit_field {
	const char *name;
	uint32_t type;
	uint32_t offset; /* in bytes */
	uint32_t bit, bit_size; /* of a bitfield; `bit` adds to `offset` */
};

struct kit_constant {
	const char *name;
	int64_t value;
};

#define FIELDS(...) ((const struct kit_field[]){ __VA_ARGS__, { 0 } })
#define CONSTANTS(...) ((const struct kit_constant[]){ __VA_ARGS__, { 0 } })

struct kit_btf kit_btf_new(bool big_endian);
/* A module's BTF. `base` must not grow afterwards. */
struct kit_btf kit_btf_split(const struct kit_btf *base);
struct buffer kit_btf_blob(const struct kit_btf *btf);

/* The id that the next type will get, for types that refer to each other. */
uint32_t kit_next_id(const struct kit_btf *btf);

uint32_t kit_int(struct kit_btf *btf, const char *name, uint32_t size, bool is_signed);
uint32_t kit_bool(struct kit_btf *btf);
/* The type of a bitfield in a struct that has no flag for bitfields. */
uint32_t kit_old_bitfield(struct kit_btf *btf, const char *name, uint32_t size, bool is_signed, unsigned bit,
			  unsigned bit_size);
uint32_t kit_float(struct kit_btf *btf, const char *name, uint32_t size);
uint32_t kit_pointer(struct kit_btf *btf, uint32_t target);
uint32_t kit_array(struct kit_btf *btf, uint32_t element, uint32_t length);
uint32_t kit_struct(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_field *fields);
uint32_t kit_union(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_field *fields);
/* One of 8 bytes is an ENUM64. It is signed if a constant is negative. */
uint32_t kit_enum(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_constant *constants);
uint32_t kit_forward(struct kit_btf *btf, const char *name, bool is_union);
uint32_t kit_typedef(struct kit_btf *btf, const char *name, uint32_t target);
/* A kind that only refers to another type: a qualifier, a type tag, a function. */
uint32_t kit_refer(struct kit_btf *btf, enum kit_kind kind, const char *name, uint32_t target);
uint32_t kit_prototype(struct kit_btf *btf, uint32_t result, const struct kit_field *parameters,
		       bool variadic);
uint32_t kit_variable(struct kit_btf *btf, const char *name, uint32_t type);
/* Each field's `type` is a variable. */
uint32_t kit_section(struct kit_btf *btf, const char *name, uint32_t size, const struct kit_field *variables);
uint32_t kit_declaration_tag(struct kit_btf *btf, const char *name, uint32_t target);

/* The common part of any record. What follows it goes into `btf->types` by hand. */
uint32_t kit_record(struct kit_btf *btf, unsigned kind, const char *name, bool flag, uint32_t count,
		    uint32_t size_or_type);
