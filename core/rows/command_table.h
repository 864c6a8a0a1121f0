/*
 * Builds a table of commands from a list of COMMAND, ALIAS and HEADING lines. Define COMMAND_LIST as the
 * list's file and COMMAND_TABLE as the table's name, and include this once.
 */
#include "core/rows/command.h"

#define COMMAND(name) extern const struct command name##_command;
#define ALIAS(name, meaning)
#define HEADING(text)
#include COMMAND_LIST
#undef COMMAND
#undef ALIAS
#undef HEADING

#define COMMAND(name) { .command = &name##_command },
#define ALIAS(name, meaning) { .alias = (name), .expansion = (meaning) },
#define HEADING(text) { .heading = (text) },
const struct command_entry COMMAND_TABLE[] = {
#include COMMAND_LIST
	{ 0 },
};
