#include "core/base/text.h"
#include "core/rows/command.h"
#include "core/rows/views.h"
#include "core/target.h"

static void walk_dump(struct query *q, struct value input, struct call *call)
{
	struct image *image = q->target->image;
	struct image_census census = image->census(q, image);

	if (census.damage)
		query_report(q, fault_printf(q, FAULT_TRUNCATED, "%s of memory is lost: %s",
					     census.lost ? format_size(q->scratch, census.lost)
							 : "an unknown amount",
					     census.damage));
	YIELD_ROW(q, call, ABSENT, text_cell(image->format), text_cell(image->compression),
		  image->dump_level < 0 ? NULL_CELL : signed_cell(image->dump_level),
		  unsigned_cell(census.memory), unsigned_cell(census.stored), unsigned_cell(census.lost),
		  text_cell(census.damage));
}

static void view_dump(struct printer *printer, const struct cell *row, uint64_t index)
{
	struct arena *scratch = printer->q->scratch;
	const struct cell *compression = cell_part(row, "compression"), *level = cell_part(row, "dump_level");

	print_cell(printer, STYLE_PLAIN, cell_part(row, "format"));
	if (compression->kind == CELL_TEXT)
		print_format(printer, STYLE_PLAIN, ", %s", compression->text);
	if (level->kind != CELL_NULL)
		print_format(printer, STYLE_PLAIN, ", dump level %" PRIu64, level->number);
	print_format(printer, STYLE_PLAIN, ": holds %s of %s",
		     format_size(scratch, cell_part(row, "stored_bytes")->number),
		     format_size(scratch, cell_part(row, "memory_bytes")->number));
	print_newline(printer);
}

const struct command dump_command = {
	.name = "dump",
	.summary = "the dump's format, how much memory it holds, and whether it is whole",
	.example = "dump",
	.columns =
		(const struct column[]){
			{ "format", CELL_TEXT },
			{ "compression", CELL_TEXT },
			{ "dump_level", CELL_SIGNED },
			{ "memory_bytes", CELL_UNSIGNED },
			{ "stored_bytes", CELL_UNSIGNED },
			{ "lost_bytes", CELL_UNSIGNED },
			{ "damage", CELL_TEXT },
			{ 0 },
		},
	.view = view_dump,
	.walk = walk_dump,
};
