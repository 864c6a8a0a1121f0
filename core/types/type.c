#include "core/types/type.h"

/* Bounds a search through anonymous members, which corrupt types could nest and repeat without end. */
#define MAX_MEMBERS_SEARCHED 100000

const struct type void_type = { .kind = TYPE_VOID, .name = "void", .plain = &void_type };
const struct type damaged_type = { .kind = TYPE_VOID, .name = "<damaged type>", .plain = &damaged_type };

struct type *type_new(struct arena *arena, enum type_kind kind, const char *name, uint64_t size)
{
	struct type *type = NEW(arena, struct type);

	*type = (struct type){ .kind = kind, .name = name, .size = size, .plain = type };
	return type;
}

void type_alias(struct type *type, const struct type *target)
{
	type->target = target;
	type->plain = target->plain;
	type->size = target->size;
	type->is_signed = target->is_signed;
}

static struct type *innermost_element(const struct type *type)
{
	while (type->plain->kind == TYPE_ARRAY)
		type = type->plain->target;
	return (struct type *)type->plain;
}

/* Damage can make a struct contain itself. The member that closes the cycle is cut, so every descent ends. */
static void load_members(struct type *type, unsigned depth)
{
	if (type->members || !type->source)
		return;
	type->source->load_members(type->source, type);
	type->being_loaded = true;
	for (size_t i = 0; i < type->member_count && type_is_record(type); i++) {
		struct member *member = (struct member *)&type->members[i];
		struct type *inner = innermost_element(member->type);

		if (inner->being_loaded || depth > MAX_TYPE_DEPTH)
			member->type = &damaged_type;
		else if (type_is_record(inner))
			load_members(inner, depth + 1);
	}
	type->being_loaded = false;
}

struct member_list type_members(const struct type *type)
{
	struct type *plain = (struct type *)type->plain;

	load_members(plain, 0);
	return (struct member_list){ plain->members, plain->member_count };
}

static bool find_member(const struct type *type, const char *name, struct member *found, unsigned depth,
			size_t *budget)
{
	if (!type_is_record(type) || depth > MAX_TYPE_DEPTH)
		return false;

	struct member_list members = type_members(type);

	for (size_t i = 0; i < members.count && *budget; i++) {
		const struct member *member = &members.items[i];

		--*budget;
		if (member->name[0] == name[0] && equal(member->name, name)) {
			*found = *member;
			return true;
		}
		if (!member->name[0] && find_member(member->type, name, found, depth + 1, budget)) {
			found->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

bool type_find_member(const struct type *type, const char *name, struct member *member)
{
	size_t budget = MAX_MEMBERS_SEARCHED;

	return find_member(type, name, member, 0, &budget);
}

const char *type_constant_name(const struct type *type, uint64_t value)
{
	if (type->plain->kind != TYPE_ENUM)
		return NULL;

	struct member_list constants = type_members(type);
	uint64_t mask = low_bits(8 * (unsigned)MIN(type->size, 8));

	FOR_EACH_IN(constant, constants)
		if (((constant->value ^ value) & mask) == 0)
			return constant->name;
	return NULL;
}
