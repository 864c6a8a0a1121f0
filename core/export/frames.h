/* Writes .debug_frame: for each piece of code, how to find the caller. Registers have DWARF's numbers. */
#pragma once

#include "core/export/section.h"

/* A place: `offset` from what a register holds, or from the word that it points to. */
struct frame_place {
	unsigned base;
	int64_t offset;
	bool through_base; /* the base is first replaced by the word that it points to */
	bool through_sum; /* the result is */
};

struct frame_table {
	struct section_data section, rule, last_rule, expression;
	unsigned sp, return_column;
	size_t headers[2]; /* the offsets of the CIEs for calls and for interrupts */

	/* The entry that rows are being added to. */
	size_t entry, row_count;
	uint64_t start, row_start, end;
	bool is_interrupt;
};

/* `return_column` stands for the caller's pc. */
void frames_begin(struct query *q, struct frame_table *table, unsigned sp, unsigned return_column);
void frames_finish(struct frame_table *table);

/*
 * These make up a rule. A register that it does not name is lost, so an empty rule ends the stack. The CFA is
 * the caller's stack pointer, unless the rule says where that was saved.
 */
void rule_cfa(struct frame_table *table, struct frame_place place);
void rule_saved(struct frame_table *table, unsigned number, int64_t offset_from_cfa);
void rule_saved_at(struct frame_table *table, unsigned number, struct frame_place place);
/* The register's value is the place's address, with `set_bits` set. */
void rule_value(struct frame_table *table, unsigned number, struct frame_place place, uint64_t set_bits);
void rule_unchanged(struct frame_table *table, unsigned number);

/*
 * Applies the rule to the code from `start` to `end`, and starts an empty one. `is_interrupt` says that the
 * caller's pc is no return address. GDB shows such a frame as <signal handler called>.
 */
void frames_add_row(struct frame_table *table, uint64_t start, uint64_t end, bool is_interrupt);
