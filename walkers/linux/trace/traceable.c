/* The `traceable` command. */
#include "walkers/linux/trace/probes.h"
#include "walkers/linux/trace/sites.h"

static void yield_verdict(struct query *q, struct call *call, const struct verdict *verdict)
{
	struct cell unknown = fault_cell(verdict->fault);
	bool known = !verdict->fault.kind;

	YIELD_ROW(q, call, ABSENT, text_cell(verdict->name), text_cell(verdict->module),
		  verdict->address ? address_cell(verdict->address) : NULL_CELL,
		  known ? bool_cell(!verdict->reason) : unknown, known ? text_cell(verdict->reason) : unknown,
		  text_cell(verdict->detail));
}

static void list_functions(struct query *q, struct call *call)
{
	const struct probe_sites *all = probe_sites(q);
	uint64_t previous = 0;

	if (!all->has_ftrace && !all->fault.kind)
		fail_not_in_kernel(
			q, "a list of traceable functions (CONFIG_DYNAMIC_FTRACE); ask about one by name");
	if (!query_report(q, all->fault))
		return;
	FOR_EACH_IN(site, all->sites) {
		struct arena mark = *q->scratch;
		struct symbol symbol;

		query_step(q);
		if (query_report(q, symbol_at(q, *site, &symbol)) && symbol.address != previous) {
			struct verdict verdict = judge_function(q, &symbol);

			if (!verdict.reason || call_option(call, "all"))
				yield_verdict(q, call, &verdict);
			previous = symbol.address;
		}
		arena_rewind(q->scratch, &mark);
	}
}

static void walk_traceable(struct query *q, struct value input, struct call *call)
{
	if (!call->operands.count)
		list_functions(q, call);
	FOR_EACH_IN(operand, call->operands) {
		struct verdict verdict = check_traceable(q, *operand);

		if (verdict.fault.kind && !fault_is_about_memory(verdict.fault))
			query_fail_with(q, verdict.fault);
		yield_verdict(q, call, &verdict);
	}
}

const struct command traceable_command = {
	.name = "traceable",
	.operands = "[NAME...]",
	.summary = "the functions that can be traced, or why one cannot",
	.details = "NAME is a function, MODULE:FUNCTION or an address.",
	.example = "traceable vfs_read do_int3 jiffies",
	.options =
		(const struct command_option[]){
			{ "all", NULL,
			  "also list the functions that ftrace can follow but that may not be probed" },
			{ 0 },
		},
	.columns =
		(const struct column[]){
			{ "name", CELL_TEXT },
			{ "module", CELL_TEXT },
			{ "address", CELL_ADDRESS },
			{ "traceable", CELL_BOOL },
			{ "reason", CELL_TEXT },
			{ "detail", CELL_TEXT },
			{ 0 },
		},
	.walk = walk_traceable,
};
