/* `inquest diff A B`: what differs between two dumps. */
#pragma once

#include "cli/json.h"

/* Gives {"rows": [{"section", "name", "a", "b", "change"}], "faults": [{"section", "dump", "kind",
 * "message"}]}. A null `a` or `b` is something that the dump does not have, never something that could not be
 * read. */
json_t *compare_dumps(struct inquest *const dumps[2]);
