/*
 * Every type in a real kernel's BTF, against `bpftool btf dump`. It takes a dump's path and the name of a
 * module in it, and without them uses the sample's kernel.
 */
#include <stdlib.h>
#include <sys/wait.h>

#include "core/types/btf_internal.h"
#include "tests/kit/files.h"
#include "tests/kit/kit.h"

#define COMMAND_NOT_FOUND 127

static const char *path, *module_name;

struct comparison {
	struct btf *btf;
	const char *line;
	const struct type *type; /* the one whose members are being listed, or NULL */
	size_t member_index;
	uint64_t types, members;
	bool tool_is_missing;
};

/* The number after " key=" in the line, or 0. */
static uint64_t field(const struct comparison *at, const char *key)
{
	const char *found = strstr(strrchr(at->line, '\''), key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static const struct type *type_field(const struct comparison *at, const char *key)
{
	return btf_type(at->btf, (uint32_t)field(at, key));
}

static bool has_name(const struct comparison *at, const char *name)
{
	const char *quoted = strchr(at->line, '\'') + 1;

	name = *name ? name : "(anon)";
	return starts_with(quoted, name) && quoted[strlen(name)] == '\'';
}

static bool member_agrees(struct comparison *at)
{
	/* A variadic function's last parameter is a mark. */
	if (at->member_index == type_members(at->type).count)
		return at->type->variadic && !field(at, " type_id=");

	const struct member *member = &type_members(at->type).items[at->member_index++];

	at->members++;
	if (at->type->kind == TYPE_ENUM)
		return has_name(at, member->name) && member->value == field(at, " val=");
	return has_name(at, member->name) && member->type == type_field(at, " type_id=") &&
	       member->bit_offset == field(at, " bits_offset=") &&
	       member->bit_size == field(at, " bitfield_size=");
}

static bool type_agrees(struct comparison *at, const struct type *type, const char *kind)
{
	static const struct {
		const char *name;
		enum type_kind kind;
	} sized[] = { { "STRUCT", TYPE_STRUCT }, { "UNION", TYPE_UNION }, { "ENUM", TYPE_ENUM },
		      { "ENUM64", TYPE_ENUM },	 { "FLOAT", TYPE_FLOAT }, { "INT", TYPE_INTEGER } };

	for (size_t i = 0; i < COUNT_OF(sized); i++)
		if (equal(kind, sized[i].name))
			return (at->type = type)->kind ==
				       (strstr(at->line, "=BOOL") ? TYPE_BOOL : sized[i].kind) &&
			       has_name(at, type->name) && type->size == field(at, " size=") &&
			       type->is_signed == (strstr(at->line, "=SIGNED") != NULL) &&
			       type_members(type).count == field(at, " vlen=");
	if (equal(kind, "FUNC_PROTO"))
		return (at->type = type)->target == type_field(at, " ret_type_id=") &&
		       type_members(type).count + type->variadic == field(at, " vlen=");
	if (equal(kind, "FWD"))
		return type->incomplete && has_name(at, type->name);
	if (equal(kind, "FUNC") || equal(kind, "VAR") || equal(kind, "TYPE_TAG"))
		return type == type_field(at, " type_id=");
	if (equal(kind, "DATASEC") || equal(kind, "DECL_TAG"))
		return true; /* they are no types */
	return type->target == type_field(at, " type_id=") && type->length == field(at, " nr_elems=") &&
	       (!equal(kind, "TYPEDEF") || has_name(at, type->name));
}

static bool line_agrees(struct comparison *at)
{
	char kind[16] = "", *rest;

	if (at->line[0] != '[')
		return !at->type || member_agrees(at);

	uint32_t id = (uint32_t)strtoul(at->line + 1, &rest, 10);

	at->type = NULL;
	at->member_index = 0;
	at->types++;
	return sscanf(rest, "] %15s", kind) == 1 && type_agrees(at, btf_type(at->btf, id), kind);
}

/* The sections as the reader holds them, under a new header. */
static const char *save_btf(const struct btf *btf)
{
	struct kit_btf copy = { .types.big_endian = btf->big_endian };

	buffer_append(&copy.types, btf->records, btf->records_size);
	buffer_append(&copy.strings, btf->strings, btf->strings_size);
	return buffer_save(kit_btf_blob(&copy));
}

static void compare_types(struct query *q, void *argument)
{
	struct module *module = module_name ? module_named(q, module_name) : &q->target->main;
	struct comparison *at = argument;
	char line[4096];

	assert_fault(module_load_types(q, module), FAULT_NONE);
	at->btf = OUTER(module->types, struct btf, source);
	at->line = line;

	const char *base = module_name ? arena_printf(q->scratch, "-B '%s'", save_btf(at->btf->base)) : "";
	FILE *listing = popen(arena_printf(q->scratch, "PATH=$PATH:/usr/sbin bpftool %s btf dump file '%s'",
					   base, save_btf(at->btf)),
			      "r");

	while (fgets(line, sizeof(line), listing))
		if (!line_agrees(at))
			fail_msg("we read this otherwise: %s", line);
	at->tool_is_missing = pclose(listing) == W_EXITCODE(COMMAND_NOT_FOUND, 0);
	if (!at->tool_is_missing)
		assert_int_equal(at->types, at->btf->count);
}

static void every_type_agrees(void **state)
{
	struct inquest *inquest = inquest_new();
	struct comparison comparison = { 0 };

	assert_int_equal(inquest_open(inquest, path), INQUEST_COMPLETE);
	assert_int_equal(query_run(&inquest->target, compare_types, &comparison), INQUEST_COMPLETE);
	inquest_free(inquest);
	if (comparison.tool_is_missing)
		skip();
	print_message("%" PRIu64 " types and %" PRIu64 " members agree\n", comparison.types,
		      comparison.members);
	assert_true(comparison.members > 1000);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_type_agrees) };

	path = argc > 1 ? argv[1] : kit_sample();
	module_name = argc > 2 ? argv[2] : NULL;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
