/* The names of the functions and tasks in records. */
#include "walkers/linux/trace/names.h"

#define COMM_SIZE 16
#define NO_SLOT UINT32_MAX

static struct traced_function look_up_function(struct query *q, uint64_t address)
{
	struct symbol symbol;
	struct fault fault = symbol_at(q, address, &symbol);

	/* The address is still a fact, so the fault must not go to the cell that happens to ask first. */
	if (fault.kind > FAULT_ABSENT)
		outcome_add(q, q->outcome, (struct reported_fault){ fault });
	if (fault.kind || symbol.type == 'A')
		return (struct traced_function){ arena_printf(q->lasting, "0x%" PRIx64, address),
						 .start = address };
	return (struct traced_function){ arena_strdup(q->lasting, symbol.name), symbol.module->name,
					 symbol.address };
}

struct traced_function *function_at(struct query *q, struct trace_names *names, uint64_t address)
{
	const struct map_entry *known = map_find(&names->functions, address);

	if (known)
		return known->pointer;

	struct traced_function *function = NEW(q->lasting, struct traced_function);

	*function = look_up_function(q, address);
	map_insert(q->lasting, &names->functions, address)->pointer = function;
	return function;
}

/* PIDs share the slots of a table by their low bits, so a slot says whose it is now. */
static const char *saved_comm(struct query *q, uint32_t pid)
{
	struct value saved = global(q, "savedcmd");
	struct value slots = GET(q, saved, saved_cmdlines_buffer, "map_pid_to_cmdline");
	const char *comm = NULL;
	uint64_t slot, owner, table;

	if (!value_check(q, slots) || slots.type->plain->length < 2 ||
	    !value_get(q, value_index(q, slots, pid % (slots.type->plain->length - 1)), &slot) ||
	    slot == NO_SLOT ||
	    !value_get(q, value_index(q, GET(q, saved, saved_cmdlines_buffer, "map_cmdline_to_pid"), slot),
		       &owner) ||
	    owner != pid || !value_get(q, GET(q, saved, saved_cmdlines_buffer, "saved_cmdlines"), &table))
		return NULL;
	query_report(q, space_read_string(require_memory(q), table + slot * COMM_SIZE, COMM_SIZE, q->lasting,
					  &comm));
	return comm;
}

const struct cell *comm_of_record(struct query *q, struct trace_names *names,
				  const struct trace_record *record)
{
	static const struct cell none, idle = { CELL_TEXT, .text = "<idle>" };
	uint32_t pid = (uint32_t)record->pid;

	/* The PIDs of an earlier boot were other tasks. */
	if (!pid || record->instance->text_delta)
		return pid ? &none : &idle;

	const struct map_entry *known = map_find(&names->comms, pid);

	if (known)
		return known->pointer;

	struct cell *comm = NEW(q->lasting, struct cell);
	struct fault fault = CAPTURE_FAULT(q, *comm = text_cell(saved_comm(q, pid)));

	if (fault.kind)
		*comm = fault_cell(fault);
	map_insert(q->lasting, &names->comms, pid)->pointer = comm;
	return comm;
}
