#include "core/expr/global.h"

#include "core/symbols/symbols.h"
#include "core/target.h"
#include "core/types/lookup.h"

static struct fault find_declared_type(struct query *q, const char *name, const struct type **type)
{
	struct fault fault = fault_at(FAULT_ABSENT, 0);

	for (const struct declaration *entry = q->target->system->globals; entry && entry->name && fault.kind;
	     entry++)
		if (equal(entry->name, name))
			fault = type_parse(q, entry->type, type);
	return fault;
}

static struct fault find_type_of(struct query *q, const char *name, const struct type **type)
{
	/* Without types, a declared `int` can still be read. */
	if (!type_find(q, NULL, NAME_VARIABLE, name, type).kind)
		return NO_FAULT;

	struct fault fault = find_declared_type(q, name, type);

	if (fault.kind != FAULT_ABSENT)
		return fault;
	return fault_printf(q, FAULT_NO_TYPE, "the type of %s is not known", name);
}

static struct value look_up(struct query *q, const char *name)
{
	const struct type *type = NULL;
	uint64_t address;
	struct fault fault = symbol_address(q, name, &address);

	if (!fault.kind)
		fault = find_type_of(q, name, &type);
	return fault.kind ? value_from_fault(fault) : value_at(type, NULL, address);
}

struct value global(struct query *q, const char *name)
{
	static const struct memo memo = { sizeof(struct map) };
	struct arena *arena = &q->target->arena;
	struct map *known = target_memo(q, &memo);
	uint64_t key = (uintptr_t)target_intern(q->target, name);
	const struct map_entry *entry = map_find(known, key);
	struct value value = entry ? *(struct value *)entry->pointer : look_up(q, name);

	if (!entry && !value.fault)
		map_insert(arena, known, key)->pointer = arena_copy(arena, &value, sizeof(value));
	return value;
}

struct value address_of_symbol(struct query *q, const char *name)
{
	uint64_t address;
	struct fault fault = symbol_address(q, name, &address);

	return fault.kind ? value_from_fault(fault) : value_number(q, address);
}

bool has_symbol(struct query *q, const char *name)
{
	return !address_of_symbol(q, name).fault;
}

struct value constant(struct query *q, const char *name)
{
	const char *dot = strchr(name, '.');
	const char *module = dot ? arena_strndup(q->scratch, name, (size_t)(dot - name)) : NULL;
	const struct type *type;

	name = dot ? dot + 1 : name;

	struct fault fault = type_find(q, module, NAME_CONSTANT, name, &type);

	if (fault.kind)
		return value_from_fault(fault);

	struct member_list constants = type_members(type);

	FOR_EACH_IN(candidate, constants)
		if (equal(candidate->name, name))
			return value_immediate(type, candidate->value);
	return value_from_fault(fault_printf(q, FAULT_NO_TYPE, "there is no constant %s", name));
}
