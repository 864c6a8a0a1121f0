#include "core/rows/term.h"

struct member_walk {
	struct term term;
	uint64_t row_count;
};

static void prepare_member(struct query *q, struct call *call)
{
	struct term term = term_parse_object(q, call, call->text);

	if (term.type == &text_type)
		query_fail_usage(q, "member: %s is text that stands for no object: use 'select'", term.name);
	call->item_type = term.type;
	call->columns = object_columns(q, NULL, term.type);
	call->state = arena_copy(q->lasting, &(struct member_walk){ term }, sizeof(struct member_walk));
}

static void pass_member(struct query *q, const struct item *item, struct call *call)
{
	struct member_walk *walk = call->state;
	struct value member = term_value(q, &walk->term, item);

	walk->row_count++;
	if (member.fault > FAULT_ABSENT)
		report_row(q, call, walk->row_count, value_fault(member), "is left out");
	else if (!member.fault)
		YIELD(q, call, member);
}

const struct command member_command = {
	.name = "member",
	.operands = "PATH",
	.summary = "a member of each object, which becomes the object for the next stage",
	.details = "A dot follows pointers too. The path may be any C expression; in it, members come before "
		   "columns.",
	.example = "mounts | member mnt.mnt_sb | select s_id, s_blocksize",
	.raw_operands = true,
	.prepare = prepare_member,
	.receive = pass_member,
};
