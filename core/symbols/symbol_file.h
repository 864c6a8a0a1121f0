/* Symbols as text: System.map, nm's output, or a copy of /proc/kallsyms. */
#pragma once

#include "core/symbols/symbols.h"

/* The kernel's own symbols, without those of modules, in the target's arena. Failures end the query. */
struct symbol *symbol_file_read(struct query *q, const char *path, size_t *count);
