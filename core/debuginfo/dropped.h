/*
 * A linker leaves the DWARF of the functions that it has dropped at address 0, and firmware has real code
 * close by. libdw mixes the two up. Only our copy of a section changes.
 */
#pragma once

#include <elfutils/libdw.h>

#include "core/query.h"

bool is_dropped_function(Dwarf_Die *die);
/* These must run before libdw reads a line, or an entry of .debug_frame. */
void hide_dropped_lines(struct query *q, Elf *elf);
void hide_dropped_frames(struct query *q, Elf *elf);
