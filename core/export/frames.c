#include "core/export/frames.h"

#include <dwarf.h>

/* A reader runs an entry's rows from the first. */
#define MAX_ROWS_IN_ENTRY 64
#define MAX_SHORT_ADVANCE 0x3f
#define CIE_VERSION 3
#define GENERAL_REGISTERS 32

static void end_padded_record(struct section_data *section, size_t offset)
{
	while ((section->bytes.length - offset) % section->machine->word_size)
		put_integer(section, 1, DW_CFA_nop);
	end_record(section, offset);
}

static void put_register_operation(struct section_data *section, uint8_t operation, unsigned number)
{
	put_integer(section, 1, operation);
	put_uleb(section, number);
}

static size_t put_header(struct frame_table *table, bool is_interrupt)
{
	struct section_data *section = &table->section;
	size_t offset = begin_record(section);

	put_integer(section, 4, DW_CIE_ID_32);
	put_integer(section, 1, CIE_VERSION);
	put_string(section, is_interrupt ? "S" : "");
	put_uleb(section, 1); /* the units of code and data offsets */
	put_sleb(section, 1);
	put_uleb(section, table->return_column);
	put_register_operation(section, DW_CFA_def_cfa, table->sp);
	put_uleb(section, 0);
	/* GDB would show a register that no rule names with the value that it has in the callee. */
	for (unsigned number = 0; number < MIN(table->return_column, GENERAL_REGISTERS); number++)
		if (number != table->sp)
			put_register_operation(section, DW_CFA_undefined, number);
	put_register_operation(section, DW_CFA_undefined, table->return_column);
	end_padded_record(section, offset);
	return offset;
}

void frames_begin(struct query *q, struct frame_table *table, unsigned sp, unsigned return_column)
{
	struct section_data empty = section_data_new(q);

	*table = (struct frame_table){ empty, empty, empty, empty, sp, return_column };
	table->headers[false] = put_header(table, false);
	table->headers[true] = put_header(table, true);
}

static void put_expression(struct frame_table *table, struct frame_place place, uint64_t set_bits)
{
	struct section_data *expression = &table->expression;

	expression->bytes.length = 0;
	put_integer(expression, 1, DW_OP_breg0 + place.base);
	put_sleb(expression, place.through_base ? 0 : place.offset);
	if (place.through_base) {
		put_integer(expression, 1, DW_OP_deref);
		put_integer(expression, 1, DW_OP_consts);
		put_sleb(expression, place.offset);
		put_integer(expression, 1, DW_OP_plus);
	}
	if (place.through_sum)
		put_integer(expression, 1, DW_OP_deref);
	if (set_bits) {
		put_integer(expression, 1, DW_OP_consts);
		put_sleb(expression, (int64_t)set_bits);
		put_integer(expression, 1, DW_OP_or);
	}
	put_uleb(&table->rule, expression->bytes.length);
	text_append(&table->rule.bytes, expression->bytes.data, expression->bytes.length);
}

void rule_cfa(struct frame_table *table, struct frame_place place)
{
	if (place.through_base || place.through_sum) {
		put_integer(&table->rule, 1, DW_CFA_def_cfa_expression);
		put_expression(table, place, 0);
	} else {
		put_register_operation(&table->rule, DW_CFA_def_cfa_sf, place.base);
		put_sleb(&table->rule, place.offset);
	}
}

void rule_saved(struct frame_table *table, unsigned number, int64_t offset_from_cfa)
{
	put_register_operation(&table->rule, DW_CFA_offset_extended_sf, number);
	put_sleb(&table->rule, offset_from_cfa);
}

void rule_saved_at(struct frame_table *table, unsigned number, struct frame_place place)
{
	put_register_operation(&table->rule, DW_CFA_expression, number);
	put_expression(table, place, 0);
}

void rule_value(struct frame_table *table, unsigned number, struct frame_place place, uint64_t set_bits)
{
	put_register_operation(&table->rule, DW_CFA_val_expression, number);
	put_expression(table, place, set_bits);
}

void rule_unchanged(struct frame_table *table, unsigned number)
{
	put_register_operation(&table->rule, DW_CFA_same_value, number);
}

void frames_finish(struct frame_table *table)
{
	size_t word_size = table->section.machine->word_size;

	if (!table->row_count)
		return;
	patch_integer(&table->section, table->entry + 8 + word_size, word_size, table->end - table->start);
	end_padded_record(&table->section, table->entry);
	table->row_count = 0;
}

static void begin_entry(struct frame_table *table, uint64_t start, bool is_interrupt)
{
	table->entry = begin_record(&table->section);
	table->start = start;
	table->is_interrupt = is_interrupt;
	put_integer(&table->section, 4, table->headers[is_interrupt]);
	put_address(&table->section, start);
	put_address(&table->section, 0);
}

/* Each row starts from the header's state, so that it need not undo the row before. */
static void put_row(struct frame_table *table, uint64_t start, bool is_interrupt)
{
	struct section_data *section = &table->section;
	uint64_t advance = start - table->row_start;

	if (table->row_count == MAX_ROWS_IN_ENTRY || advance > UINT16_MAX)
		frames_finish(table);
	if (!table->row_count) {
		begin_entry(table, start, is_interrupt);
	} else {
		put_integer(section, 1,
			    advance <= MAX_SHORT_ADVANCE ? DW_CFA_advance_loc | advance
							 : DW_CFA_advance_loc2);
		if (advance > MAX_SHORT_ADVANCE)
			put_integer(section, 2, advance);
		put_integer(section, 1, DW_CFA_restore_state);
	}
	put_integer(section, 1, DW_CFA_remember_state);
	text_append(&section->bytes, text_string(&table->rule.bytes), table->rule.bytes.length);
	table->row_start = start;
	table->row_count++;
}

static bool repeats_last_row(const struct frame_table *table)
{
	const struct text *rule = &table->rule.bytes, *last = &table->last_rule.bytes;

	return table->row_count && rule->length == last->length &&
	       !memcmp(text_string(rule), text_string(last), rule->length);
}

void frames_add_row(struct frame_table *table, uint64_t start, uint64_t end, bool is_interrupt)
{
	if (start < end) {
		struct section_data spare = table->last_rule;

		if (start != table->end || is_interrupt != table->is_interrupt)
			frames_finish(table);
		if (!repeats_last_row(table))
			put_row(table, start, is_interrupt);
		table->end = end;
		table->last_rule = table->rule;
		table->rule = spare;
	}
	table->rule.bytes.length = 0;
}
