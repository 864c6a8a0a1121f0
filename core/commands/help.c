#include "core/base/text.h"
#include "core/rows/parse.h"
#include "core/rows/views.h"

static struct cell options_cell(struct query *q, const struct command *command)
{
	ARRAY(struct cell) options = { 0 };

	for (const struct command_option *option = command->options; option && option->name; option++)
		PUSH(q->scratch, &options,
		     RECORD(q, keyed("name", text_cell(option->name)),
			    keyed("argument", text_cell(option->argument)),
			    keyed("help", text_cell(option->help))));
	return list_cell(options.items, options.count);
}

static struct cell columns_cell(struct query *q, const struct command *command)
{
	ARRAY(struct cell) names = { 0 };

	for (const struct column *column = command->columns; column && column->name; column++)
		if (!column->view_only)
			PUSH(q->scratch, &names, text_cell(column->name));
	return list_cell(names.items, names.count);
}

static bool holds_text(const struct cell *cells, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (equal(cells[i].text, text))
			return true;
	return false;
}

/* Several systems may have the same alias, and a system's command may have the name of a general alias. */
static struct cell aliases_cell(struct query *q, const struct command *command)
{
	ARRAY(struct cell) aliases = { 0 };
	const struct command_entry *table;

	for (size_t i = 0; (table = command_table(q, i)); i++)
		for (const struct command_entry *entry = table; !entry_ends_table(entry); entry++)
			if (entry->alias && !equal(entry->alias, command->name) &&
			    require_command(q, entry->alias) == command &&
			    !holds_text(aliases.items, aliases.count, entry->alias))
				PUSH(q->scratch, &aliases, text_cell(entry->alias));
	return list_cell(aliases.items, aliases.count);
}

static void yield_command(struct query *q, struct call *call, const struct command *command,
			  const char *group)
{
	YIELD_ROW(q, call, ABSENT, text_cell(command->name), text_cell(group), text_cell(command->summary),
		  text_cell(command_usage(q->scratch, command)), text_cell(command->details),
		  options_cell(q, command), columns_cell(q, command), text_cell(command->takes),
		  text_cell(command->gives), aliases_cell(q, command), text_cell(command->example));
}

static void walk_help(struct query *q, struct value input, struct call *call)
{
	const struct command_entry *table;

	if (*call->text) {
		yield_command(q, call, require_command(q, call->text), NULL);
		return;
	}
	for (size_t i = 0; (table = command_table(q, i)); i++) {
		const char *group = NULL;

		for (const struct command_entry *entry = table; !entry_ends_table(entry); entry++) {
			if (entry->heading)
				group = entry->heading;
			if (entry->command)
				yield_command(q, call, entry->command, group);
		}
	}
}

static void print_labelled(struct printer *printer, const char *label, const struct cell *cell)
{
	if (cell->kind == CELL_NULL || (cell->kind == CELL_LIST && !cell->count))
		return;
	print_format(printer, STYLE_HEADING, "%-9s", label);
	print_cell(printer, STYLE_PLAIN, cell);
	print_newline(printer);
}

static void print_option(struct printer *printer, const struct cell *option)
{
	struct arena *scratch = printer->q->scratch;

	print_format(printer, STYLE_NAME, "  %-20s ",
		     arena_printf(scratch, "--%s %s", cell_part(option, "name")->text,
				  cell_format(scratch, cell_part(option, "argument"))));
	print_cell(printer, STYLE_PLAIN, cell_part(option, "help"));
	print_newline(printer);
}

static void print_manual(struct printer *printer, const struct cell *row)
{
	const struct cell *options = cell_part(row, "options"), *details = cell_part(row, "details");

	print_lines(printer, STYLE_HEADING, "", cell_part(row, "usage")->text);
	print_lines(printer, STYLE_PLAIN, "  ", cell_part(row, "summary")->text);
	print_newline(printer);
	if (details->kind == CELL_TEXT) {
		print_lines(printer, STYLE_PLAIN, "", details->text);
		print_newline(printer);
	}
	for (size_t i = 0; i < options->count; i++)
		print_option(printer, &options->parts[i]);
	if (options->count)
		print_newline(printer);
	print_labelled(printer, "Columns", cell_part(row, "columns"));
	print_labelled(printer, "Takes", cell_part(row, "takes"));
	print_labelled(printer, "Gives", cell_part(row, "gives"));
	print_labelled(printer, "Aliases", cell_part(row, "aliases"));
	print_labelled(printer, "Example", cell_part(row, "example"));
}

static void view_help(struct printer *printer, const struct cell *row, uint64_t index)
{
	const struct cell *group = cell_part(row, "group");

	if (group->kind == CELL_NULL) {
		print_manual(printer, row);
		return;
	}
	if (!index || !equal(printer->view_state, group->text)) {
		if (index)
			print_newline(printer);
		print_lines(printer, STYLE_HEADING, "", group->text);
		printer->view_state = arena_strdup(printer->q->lasting, group->text);
	}
	print_format(printer, STYLE_NAME, "  %-12s ", cell_part(row, "name")->text);
	print_cell(printer, STYLE_PLAIN, cell_part(row, "summary"));
	print_newline(printer);
}

const struct command help_command = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "the commands, or the options and columns of one",
	.example = "help bt",
	.raw_operands = true,
	.needs_no_target = true,
	.columns =
		(const struct column[]){
			{ "name", CELL_TEXT },
			{ "group", CELL_TEXT },
			{ "summary", CELL_TEXT },
			{ "usage", CELL_TEXT },
			{ "details", CELL_TEXT },
			{ "options", CELL_LIST },
			{ "columns", CELL_LIST },
			{ "takes", CELL_TEXT },
			{ "gives", CELL_TEXT },
			{ "aliases", CELL_LIST },
			{ "example", CELL_TEXT },
			{ 0 },
		},
	.view = view_help,
	.walk = walk_help,
};
