/* VMCOREINFO: lines of KEY=VALUE in which the kernel describes itself. */
#pragma once

#include "core/query.h"

/* The whole text, or NULL if the target has none. */
const char *vmcoreinfo(struct query *q);
/* In the scratch arena, or NULL if there is no such key. */
const char *vmcoreinfo_text(struct query *q, const char *key);
/* `key` is as in "NUMBER(phys_base)". The kernel writes some kinds of key in hexadecimal; this knows which.
 */
bool vmcoreinfo_number(struct query *q, const char *key, uint64_t *number);
uint64_t vmcoreinfo_number_or(struct query *q, const char *key, uint64_t fallback);
/* The same, with a fault that names the key. */
struct fault vmcoreinfo_require(struct query *q, const char *key, uint64_t *number);
