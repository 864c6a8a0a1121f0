#include "core/base/fault.h"

static const struct {
	const char *name, *meaning;
} kinds[] = {
	[FAULT_NONE] = { "none", "is readable" },
	[FAULT_ABSENT] = { "absent", "is absent" },
	[FAULT_EXCLUDED] = { "excluded", "was excluded from the dump" },
	[FAULT_ELIDED] = { "excluded", "was excluded from the dump, or held only zeros" },
	[FAULT_TRUNCATED] = { "truncated", "was lost: the dump is cut short or lacks a part" },
	[FAULT_MISSING] = { "missing", "is not in the dump" },
	[FAULT_UNMAPPED] = { "unmapped", "is not mapped" },
	[FAULT_NULL] = { "null", "was reached through a NULL pointer" },
	[FAULT_CORRUPT] = { "corrupt", "is corrupt" },
	[FAULT_CHANGED] = { "changed", "changed while it was being read" },
	[FAULT_IO] = { "io", "could not be read from the file" },
	[FAULT_NO_SYMBOL] = { "no_symbol", "a symbol is missing" },
	[FAULT_NO_TYPE] = { "no_type", "a type is missing" },
	[FAULT_NO_MEMBER] = { "no_member", "a member is missing" },
	[FAULT_UNSUPPORTED] = { "unsupported", "not supported on this target" },
	[FAULT_INVALID] = { "invalid", "not valid for this type" },
};

const char *fault_name(enum fault_kind kind)
{
	return kinds[kind].name;
}

const char *fault_describe(struct arena *arena, struct fault fault)
{
	const char *meaning = kinds[fault.kind].meaning;

	if (!fault_is_about_memory(fault))
		return fault.detail ? fault.detail : meaning;
	if (fault.detail && !fault.address && fault.kind != FAULT_NULL)
		return fault.detail;
	return arena_printf(arena, "%s%smemory at 0x%" PRIx64 " %s", fault.detail ? fault.detail : "",
			    fault.detail ? ": " : "", fault.address, meaning);
}
