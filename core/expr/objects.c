/* Types the operators that lead from one object to another: members, elements, pointers and casts. */
#include "core/expr/node.h"
#include "core/expr/suggest.h"
#include "core/types/lookup.h"

static void require_complete(struct parser *parser, const char *at, const struct type *type)
{
	struct query *q = parser->q;

	if (type->plain->incomplete)
		lexer_fail_with(&parser->lexer, at,
				fault_printf(q, FAULT_NO_TYPE,
					     "%s is declared, but not defined, in this target",
					     type_spell(q->scratch, type->plain, NULL)));
}

uint64_t size_of(struct parser *parser, const char *at, const struct type *type)
{
	type = type_complete(parser->q, type);
	require_complete(parser, at, type);
	if (type == &text_type)
		fail_on_type(parser, at, type, "has no size: see strlen()");
	/* As in GNU C, which the kernel relies on. */
	return type->plain->kind == TYPE_VOID || type->plain->kind == TYPE_FUNCTION ? 1 : type->size;
}

uint64_t constant_of(struct parser *parser, const struct node *node)
{
	node = as_integer(parser, node);
	if (node->varies)
		lexer_fail(&parser->lexer, node->at, "this must be the same for every item");

	struct value value =
		value_load(parser->q, node_evaluate(parser->q, parser->lexer.source, node, NULL));

	if (value.fault)
		query_fail_with(parser->q, value_fault(value));
	return value.bits;
}

static struct node *place_node(struct parser *parser, const char *at, enum node_kind kind,
			       const struct type *type, const struct node *first, const struct node *second)
{
	struct node *node = node_new(parser, at, kind, type, first, second);

	node->is_place = true;
	return node;
}

static const struct node *bound_part(struct parser *parser, const struct node *whole, struct token name)
{
	struct node *node = node_new(parser, whole->at, NODE_BOUND,
				     type_builtin(parser->q, BUILTIN_LONG_LONG), whole, NULL);

	node->binding = (struct binding){ node->type, whole->binding.slot, .is_untyped = true };
	node->part = arena_strdup(parser->q->lasting, name.text);
	node->is_place = true;
	return node;
}

const struct node *node_member(struct parser *parser, const struct node *record, struct token name)
{
	struct query *q = parser->q;
	struct member member;

	if (record->binding.has_parts)
		return bound_part(parser, record, name);
	require_declared(parser, record);
	if (type_is_pointer(record->type) || type_is_array(record->type))
		record = node_dereference(parser, name.start, record);
	if (!type_is_record(record->type))
		fail_on_type(parser, name.start, record->type,
			     "has no members: cast it to a pointer to a struct");

	const struct type *type = type_complete(q, record->type);

	require_complete(parser, name.start, type);
	if (!type_find_member(type, name.text, &member)) {
		struct suggestion suggestion = suggestion_for(q, name.text);
		struct fault fault = fault_printf(q, FAULT_NO_MEMBER, "%s has no member %s",
						  type_spell(q->scratch, type, NULL), name.text);

		suggest_members(&suggestion, type);
		lexer_fail_with(&parser->lexer, name.start, with_suggestion(&suggestion, fault));
	}
	struct node *node = place_node(parser, name.start, NODE_MEMBER, member.type, record, NULL);

	node->member = member;
	node->bit_size = member.bit_size;
	node->per_cpu = record->per_cpu;
	return node;
}

/* The elements of a per-CPU array are per-CPU too. */
static const struct node *element_at(struct parser *parser, const char *at, const struct node *pointer,
				     const struct node *array)
{
	if (!type_is_pointer(pointer->type))
		fail_on_type(parser, at, pointer->type,
			     "is not a pointer: cast it to one, as in *(long *)ADDRESS");

	const struct type *type = type_complete(parser->q, pointer->type->plain->target);
	struct node *node = place_node(parser, at, NODE_DEREFERENCE, type, pointer, NULL);

	if (type->plain->kind == TYPE_VOID)
		fail_on_type(parser, at, pointer->type,
			     "points to no type: cast it to another pointer first");
	node->per_cpu = type_is_array(array->type) ? array->per_cpu : NULL;
	return node;
}

const struct node *node_dereference(struct parser *parser, const char *at, const struct node *pointer)
{
	if (pointer->type == &text_type)
		return node_index(parser, at, pointer, node_integer(parser, at, BUILTIN_INT, 0));
	return element_at(parser, at, as_scalar(parser, pointer), pointer);
}

const struct node *node_index(struct parser *parser, const char *at, const struct node *array,
			      const struct node *index)
{
	if (array->type == &text_type)
		return node_new(parser, at, NODE_TEXT_INDEX, type_builtin(parser->q, BUILTIN_CHAR), array,
				as_integer(parser, index));
	return element_at(parser, at, node_binary(parser, at, OP_ADD, array, index), array);
}

const struct node *node_address(struct parser *parser, const char *at, const struct node *place)
{
	if (!place->is_place || place->bit_size)
		lexer_fail(&parser->lexer, at, "%s has no address",
			   place->bit_size ? "a bitfield" : "a value that is not in memory");
	return node_new(parser, at, NODE_ADDRESS, type_pointer_to(parser->q, place->type), place, NULL);
}

/* The object of this type that is where `operand` is or, if that is a mere number, where it points. */
static const struct node *reinterpret(struct parser *parser, const char *at, const struct type *type,
				      const struct node *operand)
{
	bool is_address = !operand->is_place || (operand->varies && type_is_scalar(operand->type));

	if (type_is_pointer(operand->type) && !is_address)
		fail_on_type(parser, at, operand->type,
			     "is a pointer: cast it to another, and put * before that");
	if (type_is_float(operand->type) && is_address)
		fail_on_type(parser, at, operand->type, "is not an address");
	require_complete(parser, at, type);

	const struct node *address =
		is_address ? as_scalar(parser, operand) : node_address(parser, at, operand);
	struct node *node = place_node(parser, at, NODE_DEREFERENCE, type,
				       node_convert(parser, type_pointer_to(parser->q, type), address), NULL);

	node->per_cpu = operand->per_cpu;
	return node;
}

const struct node *node_cast(struct parser *parser, const char *at, const struct type *type,
			     const struct node *operand)
{
	if (type->plain->kind == TYPE_VOID)
		lexer_fail(&parser->lexer, at, "a cast to void leaves no value");
	if (operand->undeclared || !type_is_scalar(type) || type_is_record(operand->type))
		return reinterpret(parser, at, type, operand);
	operand = as_scalar(parser, operand);
	if (type->size > sizeof(uint64_t))
		fail_on_type(parser, at, type, "is wider than 64 bits, the limit of arithmetic");
	if ((type_is_float(type) && type_is_pointer(operand->type)) ||
	    (type_is_pointer(type) && type_is_float(operand->type)))
		lexer_fail(&parser->lexer, at,
			   "there is no cast between a pointer and a floating-point number");
	return node_new(parser, at, NODE_CONVERT, type, operand, NULL);
}

const struct node *node_repeat(struct parser *parser, const char *at, const struct node *first,
			       const struct node *count)
{
	require_declared(parser, first);
	/* A pointer that is itself in no memory, or an array of no length, can only mean what it leads to. */
	if (!first->is_place || (type_is_array(first->type) && !first->type->plain->length))
		first = node_dereference(parser, at, first);
	node_address(parser, at, first);
	if (!size_of(parser, at, first->type) || first->type->plain->kind == TYPE_FUNCTION)
		fail_on_type(parser, at, first->type, "has no size to repeat");
	count = as_integer(parser, count);

	const struct type *type =
		type_array_of(parser->q, first->type, count->varies ? 0 : constant_of(parser, count));
	struct node *node = place_node(parser, at, NODE_REPEAT, type, first, count);

	node->per_cpu = first->per_cpu;
	return node;
}
