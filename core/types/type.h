/* The type graph. It is the same whether it was read from BTF or from DWARF. */
#pragma once

#include "core/base/arena.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_BOOL,
	TYPE_FLOAT,
	TYPE_ENUM,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
	TYPE_FUNCTION,
	TYPE_TYPEDEF,
	TYPE_QUALIFIER, /* its name is "const", "volatile" or "restrict" */
};

/* A member of a struct or union, a parameter of a function, or a constant of an enum. */
struct member {
	const char *name; /* "" if it has none */
	const struct type *type;
	union {
		uint64_t bit_offset; /* from the first byte, in the target's bit order */
		uint64_t value; /* of a constant, sign-extended if the enum is signed */
	};
	uint32_t bit_size; /* 0 unless it is a bitfield */
};

struct type {
	enum type_kind kind;
	bool is_signed;
	bool incomplete; /* a struct, union or enum that is only declared here: see type_complete() */
	bool variadic;
	bool being_loaded;
	const char *name; /* "" if it has none */
	uint64_t size;
	uint64_t length; /* of an array */
	/* What it points to, holds, returns, renames or qualifies. */
	const struct type *target;
	/* The same type without typedefs and qualifiers. */
	const struct type *plain;

	/* Members are read on demand: use type_members(). */
	struct type_source *source;
	uint64_t source_id;
	const struct member *members;
	size_t member_count;
};

/* Where a name is looked up. */
enum name_kind {
	NAME_STRUCT,
	NAME_UNION,
	NAME_ENUM,
	NAME_TYPEDEF, /* and the base types */
	NAME_CONSTANT, /* gives the enum that holds it */
	NAME_FUNCTION,
	NAME_VARIABLE,
};

/* The types of one module. */
struct type_source {
	const char *format; /* "BTF" or "DWARF" */
	/* Names are not unique, so this gives the `index`th complete type of the name, or NULL. */
	const struct type *(*find)(struct type_source *source, enum name_kind kind, const char *name,
				   size_t index);
	/* Sets `members`, to an array even if it is empty, and `member_count`. */
	void (*load_members)(struct type_source *source, struct type *type);
	void (*list_names)(struct type_source *source, enum name_kind kind,
			   void (*visit)(void *context, const char *name), void *context);
};

/* Deeper than any real type; it ends the recursion on one that is corrupt. */
#define MAX_TYPE_DEPTH 64

extern const struct type void_type;
/* Stands for a type that is damaged. It has no size and no members, so nothing can be read through it. */
extern const struct type damaged_type;
/* Stands for a name that is damaged. */
#define LOST_NAME "<lost name>"

struct member_list {
	const struct member *items;
	size_t count;
};

/* For FOR_EACH_IN. It looks through typedefs. */
struct member_list type_members(const struct type *type);
/* Looks into anonymous members too, and gives the offset from the start of `type`. */
bool type_find_member(const struct type *type, const char *name, struct member *member);
/* The name of an enum's constant, or NULL. */
const char *type_constant_name(const struct type *type, uint64_t value);
/* As C declares it: "char comm[16]". Without a name, as C casts to it. */
const char *type_spell(struct arena *arena, const struct type *type, const char *name);

static inline bool type_is_record(const struct type *type)
{
	return type->plain->kind == TYPE_STRUCT || type->plain->kind == TYPE_UNION;
}

static inline bool type_is_scalar(const struct type *type)
{
	return type->plain->kind >= TYPE_INTEGER && type->plain->kind <= TYPE_POINTER;
}

static inline bool type_is_pointer(const struct type *type)
{
	return type->plain->kind == TYPE_POINTER;
}

/* A type of the given kind that is its own plain type. */
struct type *type_new(struct arena *arena, enum type_kind kind, const char *name, uint64_t size);
/* Makes `type` a typedef of, or a qualifier on, `target`. */
void type_alias(struct type *type, const struct type *target);
