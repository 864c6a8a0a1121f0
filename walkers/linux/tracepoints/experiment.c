#include "walkers/linux/tracepoints/experiment.h"

#include "core/symbols/symbols.h"

void experiment_init(struct query *q, struct experiment *experiment, struct arena *arena)
{
	const struct gdb_layout *layout = gdb_layout(q);

	*experiment = (struct experiment){
		arena,
		.frames = { { arena }, layout->big_endian, layout->general_size },
	};
	variables_define_builtins(arena, &experiment->variables);
}

struct tracepoint *experiment_find(const struct experiment *experiment, uint64_t number, uint64_t address)
{
	FOR_EACH_IN(tracepoint, experiment->tracepoints)
		if ((*tracepoint)->number == number && (*tracepoint)->address == address)
			return *tracepoint;
	return NULL;
}

const char *tracepoint_describe(struct query *q, const struct tracepoint *tracepoint)
{
	const char *place = symbol_describe(q, tracepoint->address);

	return arena_printf(q->lasting, "tracepoint %" PRIu32 " at %s", tracepoint->number,
			    place ? place : arena_printf(q->scratch, "0x%" PRIx64, tracepoint->address));
}

static void check_variable(struct query *q, const struct experiment *experiment,
			   const struct operation *operation)
{
	struct state_variable *variable = variable_numbered(&experiment->variables, operation->operand);

	if (!variable)
		query_fail(q, "trace state variable %" PRIu64 " is not defined", operation->operand);
	if (variable->builtin && operation->opcode == OP_SET_VARIABLE)
		query_fail(q, "$%s cannot be assigned to", variable->name);
	for (uint64_t cpu = 0; variable->series && cpu < experiment->cpu_count; cpu++)
		if (!variable_on_cpu(variable, cpu))
			query_fail(q,
				   "$%s needs a variable for each of the %" PRIu64 " CPUs: define $%s%" PRIu64
				   " with tvariable",
				   variable->name, experiment->cpu_count, variable->series_name, cpu);
}

struct planning {
	const struct experiment *experiment;
	struct tracepoint *tracepoint;
};

static void check_and_plan(struct query *q, const struct planning *planning, const struct program *program)
{
	FOR_EACH_IN(operation, program->operations)
		if (operation->opcode >= OP_GET_VARIABLE && operation->opcode <= OP_TRACE_VARIABLE)
			check_variable(q, planning->experiment, operation);
	plan_program(q, &planning->tracepoint->plan, program);
}

static void plan_tracepoint(struct query *q, void *argument)
{
	const struct planning *planning = argument;
	struct tracepoint *tracepoint = planning->tracepoint;
	struct plan *plan = &tracepoint->plan;

	if (tracepoint->unsupported)
		query_fail(q, "%s is not supported", tracepoint->unsupported);
	plan_start(q, plan, planning->experiment->arena, tracepoint->address);
	if (tracepoint->condition)
		check_and_plan(q, planning, tracepoint->condition);
	FOR_EACH_IN(action, tracepoint->actions) {
		if (action->kind == ACTION_REGISTERS)
			plan_registers(q, plan, action->mask, action->size);
		else if (action->kind == ACTION_MEMORY)
			plan_memory(q, plan, action->base_register, action->offset, action->size);
		else
			check_and_plan(q, planning, &action->program);
	}
	plan_finish(q, plan);
}

void experiment_plan(struct query *q, struct experiment *experiment)
{
	FOR_EACH_IN(tracepoint, experiment->tracepoints) {
		struct outcome outcome = { 0 };

		if (!(*tracepoint)->enabled)
			continue;
		query_try(q, &outcome, plan_tracepoint, &(struct planning){ experiment, *tracepoint });
		query_resume_abort(q, &outcome);
		if (outcome.error)
			query_fail(q, "%s: %s", tracepoint_describe(q, *tracepoint), outcome.error);
	}
}
