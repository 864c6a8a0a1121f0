/* Writes .debug_info and .debug_abbrev: units, their entries, and the types that those refer to. */
#pragma once

#include "core/base/map.h"
#include "core/export/section.h"
#include "core/types/type.h"

#define DWARF_VERSION 5

/* A place in .debug_info that waits for a type's offset. */
struct type_reference {
	size_t place;
	const struct type *type;
};

struct entry_writer {
	struct query *q;
	struct section_data info, abbreviations;
	size_t unit;

	/* The entry that is being made: its abbreviation, and its values. */
	struct section_data shape, values;
	size_t first_reference;
	ARRAY(struct text) shapes; /* the few dozen so far, by their codes */

	struct map offsets; /* a type -> its entry's offset, or 0 while it waits in `wanted` */
	ARRAY(const struct type *) wanted;
	ARRAY(struct type_reference) references;
};

struct entry_writer entry_writer_new(struct query *q);
/* It leaves the unit's own entry open, for the caller to say where its code is. */
void unit_begin(struct entry_writer *writer, const char *name);
/* Adds the types that the unit needs, unless an earlier unit has them. */
void unit_end(struct entry_writer *writer);
void entry_writer_finish(struct entry_writer *writer);

void entry_begin(struct entry_writer *writer, unsigned tag, bool has_children);
/* Gives where to put the value. */
struct section_data *entry_attribute(struct entry_writer *writer, unsigned name, unsigned form);
void entry_flag(struct entry_writer *writer, unsigned name);
void entry_number(struct entry_writer *writer, unsigned name, uint64_t number);
/* These add nothing for an empty name, and for void. */
void entry_name(struct entry_writer *writer, const char *name);
void entry_type(struct entry_writer *writer, const struct type *type);
void entry_end(struct entry_writer *writer);
void children_end(struct entry_writer *writer);

/* Has a type written although nothing may refer to it. */
void want_type(struct entry_writer *writer, const struct type *type);
/* Defined in types.c. */
void write_type(struct entry_writer *writer, const struct type *type);
/* The last children of a function or its type. */
void parameters_end(struct entry_writer *writer, const struct type *function);
