/*
 * ftrace records as a GDB trace file. Each event, at each address, becomes a tracepoint, and each record a
 * frame. A record has no registers, so what it holds goes into trace state variables.
 */
#include <ctype.h>
#include <elf.h>

#include "core/base/bytes.h"
#include "core/gdb/layout.h"
#include "core/gdb/packet.h"
#include "walkers/linux/trace/fields.h"
#include "walkers/linux/trace/trace.h"
#include "walkers/linux/tracepoints/frames.h"
#include "walkers/linux/tracepoints/variables.h"

#define FIELD_PREFIX "f_" /* or GDB would take a field named sp for the register */
#define MAX_NAME 128 /* keeps each line within GDB's limit */
/* A variable holds only a number. For text it is an address from here on, where no kernel is. */
#define FIRST_DATA_ADDRESS 0x1000
#define NOT_RECORDED 0xee

struct file_tracepoint {
	uint32_t number;
	uint64_t address;
	struct map actions; /* a variable -> how it is shown */
};

enum {
	AS_NUMBER = 1,
	AS_TEXT
};

struct tfile {
	struct query *q;
	struct trace_names *names;
	struct text variable_lines, tracepoint_lines;
	struct map variables; /* the hash of a name -> its number */
	struct map events; /* an event's id -> a map from an address to its file_tracepoint */
	uint32_t tracepoint_count;

	struct trace_frames frame; /* the one being made */
	struct file_tracepoint *tracepoint; /* of that frame */
	uint64_t next_address;
	ARRAY(struct text) frames;
};

static uint32_t variable_named(struct tfile *file, const char *name)
{
	struct map_entry *entry = map_insert(file->q->lasting, &file->variables, hash_text(name));

	if (!entry->number) {
		entry->number = file->variables.count;
		text_printf(&file->variable_lines, "tsv %" PRIx64 ":0:0:", entry->number);
		gdb_add_bytes(&file->variable_lines, name, strlen(name));
		text_add(&file->variable_lines, "\n");
	}
	return (uint32_t)entry->number;
}

static void add_source(struct tfile *file, const char *type, const char *source)
{
	text_printf(&file->tracepoint_lines,
		    "tp Z%" PRIx32 ":%" PRIx64 ":%s:0:%zx:", file->tracepoint->number,
		    file->tracepoint->address, type, strlen(source));
	gdb_add_bytes(&file->tracepoint_lines, source, strlen(source));
	text_add(&file->tracepoint_lines, "\n");
}

/* A trace event does not record where it was, so it is placed at the function that writes its records. */
static uint64_t tracepoint_address(struct query *q, const struct trace_record *record)
{
	static const char *const prefixes[] = { "__traceiter_", "trace_event_raw_event_" };
	struct symbol symbol;

	for (size_t i = 0; !record->ip && record->format && i < COUNT_OF(prefixes); i++)
		if (!symbol_find(q, ANY_MODULE,
				 arena_printf(q->scratch, "%s%s", prefixes[i], record->format->name), &symbol)
			     .kind)
			return symbol.address;
	return record->ip;
}

static void define_file_tracepoint(struct tfile *file, const struct trace_record *record)
{
	struct query *q = file->q;
	struct file_tracepoint *tracepoint = file->tracepoint = NEW(q->lasting, struct file_tracepoint);

	if (file->tracepoint_count == MAX_TRACEPOINT_NUMBER)
		query_fail(q, "a GDB trace file holds records from %d places at most: select fewer",
			   MAX_TRACEPOINT_NUMBER);
	tracepoint->number = ++file->tracepoint_count;
	tracepoint->address = tracepoint_address(q, record);
	text_printf(&file->tracepoint_lines, "tp T%" PRIx32 ":%" PRIx64 ":E:0:0\n", tracepoint->number,
		    tracepoint->address);
	add_source(file, "at", arena_printf(q->scratch, "*0x%" PRIx64, tracepoint->address));
	/* Without this difference, GDB would take two events at one address for one tracepoint. */
	add_source(file, "cond", arena_printf(q->scratch, "$event_id == %u", record->event_id));
}

static void select_tracepoint(struct tfile *file, const struct trace_record *record)
{
	struct arena *arena = file->q->lasting;
	struct map_entry *event = map_insert(arena, &file->events, record->event_id);

	if (!event->pointer)
		event->pointer = NEW(arena, struct map);

	struct map_entry *place = map_insert(arena, event->pointer, record->ip);

	file->tracepoint = place->pointer;
	if (!file->tracepoint)
		define_file_tracepoint(file, record);
	place->pointer = file->tracepoint;
}

/* Gives its address in the frame. */
static uint64_t add_text(struct tfile *file, const char *text)
{
	const char *copy = arena_strndup(file->q->scratch, text, UINT16_MAX - 1);
	uint64_t address = file->next_address;

	trace_frames_add_memory(&file->frame, address, (const uint8_t *)copy, strlen(copy) + 1);
	file->next_address += strlen(copy) + 1;
	return address;
}

/* `tdump` shows what a tracepoint's actions name, so each variable gets one. */
static void add_variable(struct tfile *file, const char *name, struct cell cell)
{
	struct query *q = file->q;
	bool is_number = cell.kind >= CELL_UNSIGNED && cell.kind <= CELL_BOOL;
	const char *cast = !is_number ? "(char *)" : cell.kind == CELL_ADDRESS ? "(void *)" : "";
	bool is_known = query_report(q, cell.fault) && cell.kind != CELL_NULL;
	uint32_t variable = variable_named(file, name);
	struct map_entry *action = map_insert(q->lasting, &file->tracepoint->actions, variable);

	if (!action->number) {
		action->number = is_number ? AS_NUMBER : AS_TEXT;
		add_source(file, "cmd", arena_printf(q->scratch, "collect %s$%s", cast, name));
	}
	if (is_known)
		trace_frames_add_variable(&file->frame, variable,
					  is_number ? cell.number
						    : add_text(file, cell_format(q->scratch, &cell)));
	else if (action->number == AS_TEXT) /* `tdump` would stop at the cast of a variable with no value */
		trace_frames_add_variable(&file->frame, variable, 0);
}

/* GDB parses a file's actions as commands, so nothing but an identifier may come from the dump. */
static const char *field_variable_name(struct query *q, const char *field)
{
	char *name = arena_printf(q->scratch, FIELD_PREFIX "%.*s", MAX_NAME, field);

	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return name;
}

/* Elsewhere GDB takes the PC from the tracepoint. On MIPS it aborts without one, and takes all or no
 * registers. */
static bool needs_registers(struct query *q)
{
	return q->target->machine.arch->elf_machine == EM_MIPS;
}

static void add_pc(struct tfile *file, uint64_t pc)
{
	struct query *q = file->q;
	const struct gdb_layout *layout = gdb_layout(q);
	uint8_t *block =
		memset(arena_alloc(q->scratch, layout->general_size, 1), NOT_RECORDED, layout->general_size);

	FOR_EACH_IN(each, layout->registers)
		if (each->ours == (int)q->target->machine.arch->pc)
			encode(block + each->offset, each->size, layout->big_endian, pc);
	trace_frames_add_registers(&file->frame, block);
}

static void add_frame(struct tfile *file, const struct trace_record *record)
{
	struct query *q = file->q;
	struct cell fields = record_fields(q, file->names, record);
	struct trace_frames *frame = &file->frame;

	select_tracepoint(file, record);
	frame->bytes.length = frame->starts.count = 0;
	file->next_address = FIRST_DATA_ADDRESS;
	trace_frames_begin(frame, file->tracepoint->number, file->tracepoint->address);
	if (needs_registers(q))
		add_pc(file, file->tracepoint->address);
	add_variable(file, "event", text_cell(record->format ? record->format->name : NULL));
	add_variable(file, "event_id", unsigned_cell(record->event_id));
	add_variable(file, builtin_names[BUILTIN_CLOCK], unsigned_cell(record->time));
	add_variable(file, builtin_names[BUILTIN_CPU_ID], unsigned_cell(record->cpu));
	add_variable(file, builtin_names[BUILTIN_PID], signed_cell(record->pid));
	add_variable(file, "comm", *comm_of_record(q, file->names, record));
	if (record->format && record->format->caller)
		add_variable(file, "caller", address_cell(record->caller));
	query_report(q, fields.fault);
	for (size_t i = 0; i < fields.count; i++)
		add_variable(file, field_variable_name(q, fields.parts[i].key), fields.parts[i]);
	PUSH(q->lasting, &file->frames,
	     { .data = arena_copy(q->lasting, frame->bytes.data, frame->bytes.length),
	       .length = frame->bytes.length });
}

static void write_header(struct tfile *file, FILE *stream, uint64_t lost)
{
	struct query *q = file->q;
	const struct gdb_layout *layout = gdb_layout(q);
	struct text status = { q->scratch };

	text_printf(&status, "0;tstop::0;tframes:%zx;tcreated:%" PRIx64, file->frames.count,
		    (uint64_t)file->frames.count);
	if (lost) {
		const char *notes =
			arena_printf(q->scratch, "%" PRIu64 " records were overwritten or dropped", lost);

		text_add(&status, ";notes:");
		gdb_add_bytes(&status, notes, strlen(notes));
	}
	fprintf(stream, "\177TRACE0\nR %zx\nstatus %s\n", layout->general_size, status.data);
	for (const char *line = layout->description; *line; line += strcspn(line, "\n") + 1)
		fprintf(stream, "tdesc %.*s\n", (int)strcspn(line, "\n"), line);
	fprintf(stream, "%s%s\n", text_string(&file->variable_lines), text_string(&file->tracepoint_lines));
}

uint64_t write_gdb_trace(struct query *q, struct trace_reader *reader, FILE *out)
{
	struct tfile file = {
		q,
		trace_names_of(reader),
		{ q->lasting },
		{ q->lasting },
		.frame = { { q->lasting }, gdb_layout(q)->big_endian, gdb_layout(q)->general_size },
	};

	if (needs_registers(q))
		query_notify(
			q,
			"GDB needs registers on MIPS, and only the PC was recorded: the others hold 0x%x...",
			NOT_RECORDED * 0x101);

	/* The header names every tracepoint, and a live kernel's records would differ on a second pass. */
	for (const struct trace_record *record; (record = trace_next(reader));) {
		struct arena mark = *q->scratch;

		add_frame(&file, record);
		arena_rewind(q->scratch, &mark);
	}
	write_header(&file, out, trace_lost(reader));
	FOR_EACH_IN(frame, file.frames)
		fwrite(frame->data, 1, frame->length, out);
	fwrite((char[4]){ 0 }, 1, 4, out);
	return file.frames.count;
}
