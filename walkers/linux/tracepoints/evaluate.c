/* Runs a tracepoint's condition and actions on what its kprobe recorded. */
#include "core/base/bytes.h"
#include "walkers/linux/tracepoints/experiment.h"

#define MAX_FRAME_BYTES (256 * MIB)

struct evaluation {
	struct experiment *experiment;
	const struct hit *hit;
	bool has_frame; /* a condition has none to collect into */
	bool failed;
	/* Why the last program could not go on. */
	enum {
		UNREADABLE,
		DIVISION_BY_ZERO,
		NO_MEMBER
	} obstacle;
	uint64_t address;
};

/* Bytes that could not be read are left out, so GDB shows them as unavailable. */
static void collect_memory(struct evaluation *evaluation, uint64_t address, uint64_t size, bool is_string)
{
	struct experiment *experiment = evaluation->experiment;

	while (size && evaluation->has_frame) {
		struct fetched part = snapshot_bytes(&experiment->snapshot, address);

		if (!part.size)
			return;
		part.size = MIN(part.size, size);

		const uint8_t *nul = is_string ? memchr(part.bytes, 0, part.size) : NULL;

		if (nul)
			size = part.size = (size_t)(nul - part.bytes) + 1;
		trace_frames_add_memory(&experiment->frames, snapshot_address(&experiment->snapshot, address),
					part.bytes, part.size);
		address += part.size;
		size -= part.size;
	}
}

static uint64_t variable_value(const struct evaluation *evaluation, const struct state_variable *variable)
{
	switch (variable->builtin) {
	case BUILTIN_CPU_ID:
		return evaluation->hit->cpu;
	case BUILTIN_CPU_NUMBER:
		return evaluation->experiment->cpu_count;
	case BUILTIN_CLOCK:
		return evaluation->hit->time;
	case BUILTIN_PID:
		return evaluation->hit->pid;
	default:
		return variable->value;
	}
}

static bool use_variable(struct evaluation *evaluation, const struct operation *operation, uint64_t *value)
{
	struct experiment *experiment = evaluation->experiment;
	struct state_variable *variable = variable_on_cpu(
		variable_numbered(&experiment->variables, operation->operand), evaluation->hit->cpu);

	evaluation->obstacle = NO_MEMBER;
	if (!variable)
		return false;
	if (operation->opcode == OP_SET_VARIABLE)
		variable->value = *value;
	*value = variable_value(evaluation, variable);
	if (operation->opcode == OP_TRACE_VARIABLE && evaluation->has_frame)
		trace_frames_add_variable(&experiment->frames, variable->number, *value);
	return true;
}

/* Sets `made` if the operation makes a value. False if it cannot be done. */
static bool perform(struct evaluation *evaluation, const struct operation *operation, const uint64_t *taken,
		    uint64_t *made)
{
	const struct snapshot *snapshot = &evaluation->experiment->snapshot;

	switch (operation->opcode) {
	case OP_REGISTER:
		*made = snapshot->registers.value[operation->operand];
		return true;
	case OP_LOAD8 ... OP_LOAD64:
		evaluation->obstacle = UNREADABLE;
		evaluation->address = taken[0];
		return snapshot_load(snapshot, taken[0], load_size(operation->opcode), made);
	case OP_GET_VARIABLE ... OP_TRACE_VARIABLE:
		*made = operation->takes ? taken[0] : 0;
		return use_variable(evaluation, operation, made);
	case OP_TRACE:
	case OP_TRACE_STRING:
		collect_memory(evaluation, taken[0], taken[1], operation->opcode == OP_TRACE_STRING);
		return true;
	case OP_TRACE_QUICK:
	case OP_TRACE16:
		collect_memory(evaluation, taken[0], operation->operand, false);
		return true;
	default:
		evaluation->obstacle = DIVISION_BY_ZERO;
		return !operation_is_arithmetic(operation) || operation_compute(operation, taken, made);
	}
}

static bool run(struct evaluation *evaluation, const struct program *program, uint64_t *result)
{
	uint64_t stack[MAX_STACK_DEPTH] = { 0 }, taken[MAX_STACK_DEPTH] = { 0 }, made = 0;
	unsigned depth = 0;

	for (size_t next = 0; program->operations.items[next].opcode != OP_END;) {
		const struct operation *operation = &program->operations.items[next++];

		depth -= operation->takes;
		memcpy(taken, stack + depth, operation->takes * sizeof(*taken));
		if (operation->opcode == OP_GOTO || (operation->opcode == OP_IF_GOTO && taken[0]))
			next = operation->operand;
		if (!perform(evaluation, operation, taken, &made))
			return false;
		for (unsigned i = 0; i < operation->gives; i++) {
			int moved = operation_moves(operation, i);

			stack[depth++] = moved < 0 ? made : taken[moved];
		}
	}
	*result = depth ? stack[depth - 1] : 0;
	return true;
}

static void note_failure(struct evaluation *evaluation)
{
	struct experiment *experiment = evaluation->experiment;
	const char *reason = "it divided by zero";

	if (evaluation->failed)
		return;
	evaluation->failed = true;
	if (experiment->failed_hits++)
		return;
	if (evaluation->obstacle == UNREADABLE)
		reason = arena_printf(experiment->arena, "it could not read 0x%" PRIx64, evaluation->address);
	else if (evaluation->obstacle == NO_MEMBER)
		reason = arena_printf(experiment->arena, "a series has no variable for CPU %" PRIu64,
				      evaluation->hit->cpu);
	experiment->first_failure = arena_printf(experiment->arena, "tracepoint %" PRIu32 ", where %s",
						 evaluation->hit->tracepoint->number, reason);
}

static bool assigns(const struct program *program)
{
	FOR_EACH_IN(operation, program->operations)
		if (operation->opcode == OP_SET_VARIABLE)
			return true;
	return false;
}

static void collect_registers(struct experiment *experiment, const struct gdb_layout *layout)
{
	uint8_t block[MAX_REGISTERS * sizeof(uint64_t)];

	for (size_t number = 0; number < layout->general_count; number++) {
		const struct gdb_register *described = &layout->registers.items[number];

		encode(block + described->offset, described->size, layout->big_endian,
		       experiment->snapshot.registers.value[number]);
	}
	trace_frames_add_registers(&experiment->frames, block);
}

static void perform_action(struct evaluation *evaluation, const struct action *action)
{
	struct experiment *experiment = evaluation->experiment;
	const struct registers *registers = &experiment->snapshot.registers;
	uint64_t result;

	if (action->kind == ACTION_REGISTERS) {
		collect_registers(experiment, evaluation->hit->tracepoint->plan.layout);
	} else if (action->kind == ACTION_MEMORY) {
		uint64_t base = action->base_register == NO_BASE_REGISTER
					? 0
					: registers->value[action->base_register];

		collect_memory(evaluation, base + action->offset, action->size, false);
	} else if (!run(evaluation, &action->program, &result) && assigns(&action->program)) {
		/* What was not collected shows as unavailable, but a variable would just be wrong. */
		note_failure(evaluation);
	}
}

static uint64_t hits_of_all_locations(const struct experiment *experiment, uint32_t number)
{
	uint64_t count = 0;

	FOR_EACH_IN(location, experiment->tracepoints)
		count += (*location)->number == number ? (*location)->hit_count : 0;
	return count;
}

void experiment_evaluate(struct experiment *experiment, const struct hit *hit)
{
	struct tracepoint *tracepoint = hit->tracepoint;
	struct evaluation evaluation = { experiment, hit };
	size_t bytes_before = experiment->frames.bytes.length;
	uint64_t holds = true;

	snapshot_take(experiment->arena, &experiment->snapshot, &tracepoint->plan, hit->values);
	if (tracepoint->condition && !run(&evaluation, tracepoint->condition, &holds))
		note_failure(&evaluation);
	if (evaluation.failed || !holds)
		return;
	trace_frames_begin(&experiment->frames, tracepoint->number, tracepoint->address);
	evaluation.has_frame = true;
	FOR_EACH_IN(action, tracepoint->actions)
		perform_action(&evaluation, action);
	tracepoint->hit_count++;
	tracepoint->frame_bytes += experiment->frames.bytes.length - bytes_before;
	if (tracepoint->pass_count &&
	    hits_of_all_locations(experiment, tracepoint->number) >= tracepoint->pass_count) {
		experiment->state = STOPPED_BY_PASS_COUNT;
		experiment->stopped_by = tracepoint->number;
	} else if (experiment->frames.bytes.length > MAX_FRAME_BYTES) {
		experiment->state = STOPPED_WHEN_FULL;
	}
}
