/* GDB's tracepoints on a live kernel. See docs/tracepoints.md. */
#pragma once

#include "core/gdb/system.h"

extern const struct gdb_extension tracepoint_extension;
