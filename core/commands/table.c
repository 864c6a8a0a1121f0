#define COMMAND_LIST "core/commands/commands.def"
#define COMMAND_TABLE core_commands
#include "core/rows/command_table.h"
