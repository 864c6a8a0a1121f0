#include "core/stack/frame.h"

#include "core/rows/printer.h"
#include "core/symbols/symbols.h"
#include "core/target.h"

uint64_t frame_pc(struct query *q, const struct frame *frame)
{
	return frame->registers.value[q->target->machine.arch->pc];
}

uint64_t frame_sp(struct query *q, const struct frame *frame)
{
	return frame->registers.value[q->target->machine.arch->sp];
}

uint64_t frame_lookup_pc(struct query *q, const struct frame *frame)
{
	return frame_pc(q, frame) - !frame->interrupted;
}

static struct cell frame_cell(struct query *q, const struct frame *frame)
{
	uint64_t pc = frame_pc(q, frame);
	struct symbol symbol;
	struct fault fault = symbol_at(q, frame_lookup_pc(q, frame), &symbol);

	/* After a call through a bad pointer, the pc may be anywhere. */
	if (!fault.kind && !symbol_is_code(&symbol))
		fault = fault_at(FAULT_ABSENT, pc);

	const struct module *module = fault.kind ? module_at(q, pc) : symbol.module;
	bool sp_known = register_known(&frame->registers, q->target->machine.arch->sp);

	return RECORD(q, keyed("address", address_cell(pc)),
		      keyed("function", fault.kind ? fault_cell(fault) : text_cell(symbol.name)),
		      keyed("offset", fault.kind ? NULL_CELL : unsigned_cell(pc - symbol.address)),
		      keyed("size", fault.kind ? NULL_CELL : unsigned_cell(symbol.size)),
		      keyed("module", text_cell(module ? module->name : NULL)),
		      keyed("sp", sp_known ? address_cell(frame_sp(q, frame)) : NULL_CELL),
		      keyed("interrupted", bool_cell(frame->interrupted)),
		      keyed("guessed", bool_cell(frame->guessed)));
}

struct cell frames_cell(struct query *q, const struct frame *frames, size_t count)
{
	struct cell *cells = NEW_ARRAY(q->scratch, struct cell, count);

	for (size_t i = 0; i < count; i++)
		cells[i] = frame_cell(q, &frames[i]);
	return list_cell(cells, count);
}

const char *frame_describe(struct query *q, const struct cell *frame)
{
	const struct cell *function = cell_part(frame, "function"), *module = cell_part(frame, "module");
	const char *text =
		function->kind != CELL_TEXT
			? cell_format(q->scratch, cell_part(frame, "address"))
			: arena_printf(q->scratch, "%s+0x%" PRIx64 "/0x%" PRIx64, function->text,
				       cell_part(frame, "offset")->number, cell_part(frame, "size")->number);

	return module->kind == CELL_TEXT ? arena_printf(q->scratch, "%s [%s]", text, module->text) : text;
}

static void print_remark(struct printer *printer, enum style style, const char *remark)
{
	print_format(printer, style, "      (%s)", remark);
	print_newline(printer);
}

void view_frames(struct printer *printer, const struct cell *frames, const char *if_empty)
{
	struct query *q = printer->q;

	for (size_t i = 0; i < frames->count; i++) {
		const struct cell *frame = &frames->parts[i];
		bool guessed = cell_part(frame, "guessed")->number;

		if (i && cell_part(frame, "interrupted")->number)
			print_remark(printer, STYLE_FAINT, "interrupt or exception");
		print_format(printer, STYLE_FAINT, "  #%-2zu %s ", i,
			     cell_format(q->scratch, cell_part(frame, "address")));
		print_format(printer, guessed ? STYLE_WARNING : STYLE_NAME, "%s%s", guessed ? "? " : "",
			     frame_describe(q, frame));
		print_newline(printer);
	}
	if (frames->fault.kind)
		print_remark(printer, STYLE_WARNING, fault_describe(q->scratch, frames->fault));
	else if (!frames->count)
		print_remark(printer, STYLE_FAINT, if_empty);
}
