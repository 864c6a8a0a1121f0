/* Values that stand where a pointer should, and are none. */
#pragma once

#include "walkers/linux/mm/whatis.h"

/* These fill in `identity`, whose address is set, if it is such a value or is a member's offset from one. */
bool identify_poison(struct query *q, struct address_identity *identity);
bool identify_null_or_error(struct query *q, struct address_identity *identity);
