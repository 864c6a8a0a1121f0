/* What the index and the decoder of DWARF types share. */
#pragma once

#include <dwarf.h>

#include "core/base/map.h"
#include "core/types/dwarf.h"

struct dwarf_types {
	struct type_source source;
	struct arena *arena;
	struct debug_info *info;
	bool big_endian;

	struct debug_unit last_indexed;
	bool all_indexed;
	struct map names; /* the hash of a name and its kind -> the first `struct dwarf_name` */
	struct map imported; /* the partial units that have been indexed */

	struct map decoded; /* the place of an entry in memory -> its type */
};

/* The type that an entry describes or, for a variable, has. */
const struct type *dwarf_decode(struct dwarf_types *types, Dwarf_Die *die);
void dwarf_load_members(struct type_source *source, struct type *type);
