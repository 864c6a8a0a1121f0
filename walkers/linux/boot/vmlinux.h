/* The kernel's own ELF file, from --elf. Failures end the query. */
#pragma once

#include "core/debuginfo/object.h"

/* NULL if none was given. It is not yet checked against the dump's memory. */
struct object *given_vmlinux(struct query *q);
/* Its symbols as they were linked, in the form that a System.map gives. */
struct symbol *vmlinux_symbols(struct query *q, const struct object *vmlinux, size_t *count);
/* Checks that it is the dump's build, and makes it the kernel's `object` and the source of its symbols. */
void adopt_vmlinux(struct query *q, struct object *vmlinux, struct module *kernel);
