#include <regex.h>

#include "core/rows/parse.h"
#include "core/rows/term.h"

struct matcher {
	regex_t pattern;
	uint64_t row_count;
};

static void free_pattern(void *pattern)
{
	regfree(pattern);
}

static void prepare_grep(struct query *q, struct call *call)
{
	struct matcher *matcher = NEW(q->lasting, struct matcher);
	int flags = REG_EXTENDED | REG_NOSUB | (call_option(call, "ignore-case") ? REG_ICASE : 0);
	int error = regcomp(&matcher->pattern, call_operand(call, 0), flags);
	char reason[128];

	if (error) {
		regerror(error, &matcher->pattern, reason, sizeof(reason));
		fail_call(q, call, reason);
	}
	arena_defer(q->lasting, free_pattern, &matcher->pattern);
	call->state = matcher;
}

static void match_row(struct query *q, const struct item *item, struct call *call)
{
	struct matcher *matcher = call->state;
	struct fault fault = NO_FAULT;
	bool matches = false;

	matcher->row_count++;
	for (size_t i = 0; i < call->column_count && !matches; i++) {
		if (!call_shows_column(call, &call->columns[i]))
			continue;

		struct cell cell = item_cell(q, item, i);

		matches = cell.kind != CELL_NULL &&
			  !regexec(&matcher->pattern, cell_format(q->scratch, &cell), 0, NULL, 0);
		fault = fault.kind ? fault : cell.fault;
	}

	bool is_kept = matches != (call_option(call, "invert") != NULL);

	if (!matches && fault.kind)
		report_row(q, call, matcher->row_count, fault,
			   is_kept ? "is kept, but may match" : "is left out");
	if (is_kept)
		yield_item(q, call, item);
}

const struct command grep_command = {
	.name = "grep",
	.operands = "PATTERN",
	.summary = "the rows in which some cell matches an extended regular expression",
	.details = "Quote a pattern that holds a space or a |.",
	.example = "ps | grep ^kworker",
	.options =
		(const struct command_option[]){ { "invert", NULL, "the other rows" },
						 { "ignore-case", NULL, "upper and lower case are the same" },
						 { 0 } },
	.prepare = prepare_grep,
	.receive = match_row,
};
