/* Types from DWARF, through libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "core/query.h"
#include "core/types/type.h"

/* `dwarf` must last as long as the target. Units are indexed only as far as a search needs. */
struct type_source *dwarf_types_open(struct query *q, Dwarf *dwarf);

/*
 * The type of the variable at `address`, since static variables share names. `bias` is how far the file has
 * moved. Failing that, and only if `external`, the type that the name is declared with. Or NULL.
 */
const struct type *dwarf_variable_type(struct type_source *source, const char *name, uint64_t address,
				       uint64_t bias, bool external);

#define FOR_EACH_CHILD(child, parent)                                                          \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) ? NULL : &(child); more_; \
	     more_ = dwarf_siblingof(&(child), &(child)) ? NULL : more_)

/* A constant attribute of the entry itself. A negative one is sign-extended. */
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number);
uint64_t die_number_or(Dwarf_Die *die, unsigned attribute, uint64_t fallback);
