/* Reads the type names of the table of globals: a base type, then stars, then array lengths. */
#include <ctype.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "core/target.h"
#include "core/types/lookup.h"

static const struct type *parse_integer(struct query *q, const char *name)
{
	bool is_signed = !starts_with(name, "unsigned ");
	const struct {
		const char *name;
		unsigned size;
	} integers[] = {
		{ "char", 1 },	    { "short", 2 }, { "int", 4 }, { "long", q->target->machine.word_size },
		{ "long long", 8 },
	};

	for (size_t i = 0; i < COUNT_OF(integers); i++)
		if (equal(integers[i].name, is_signed ? name : name + strlen("unsigned ")))
			return type_integer(q, integers[i].size, is_signed);
	return NULL;
}

static struct fault parse_base(struct query *q, const char *name, const struct type **type)
{
	static const char *const keywords[] = {
		[NAME_STRUCT] = "struct ", [NAME_UNION] = "union ", [NAME_ENUM] = "enum ", [NAME_TYPEDEF] = ""
	};
	enum name_kind kind = NAME_STRUCT;

	*type = equal(name, "void") ? &void_type : parse_integer(q, name);
	if (*type)
		return NO_FAULT;
	while (!starts_with(name, keywords[kind]))
		kind++;
	return type_find(q, NULL, kind, name + strlen(keywords[kind]), type);
}

struct fault type_parse(struct query *q, const char *text, const struct type **type)
{
	const char *rest = text + strcspn(text, "*[");
	struct fault fault = parse_base(q, trimmed(q->scratch, text, (size_t)(rest - text)), type);

	if (fault.kind)
		return fault;
	for (; *rest == '*'; rest++)
		*type = type_pointer_to(q, *type);
	if (*rest == '[')
		*type = type_array_of(q, *type, strtoull(rest + 1, NULL, 10));
	return NO_FAULT;
}
