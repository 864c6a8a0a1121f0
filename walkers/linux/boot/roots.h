/* Reaching the variables of a kernel whose kallsyms names only its functions. See roots.def. */
#pragma once

#include "walkers/linux/linux.h"

bool find_export(struct query *q, const char *name, uint64_t *address);
bool is_exported_address(struct query *q, uint64_t address);

/* Tests of whether the variable at an address can be the one that is sought. */
typedef bool root_proof(struct query *q, uint64_t address);

root_proof is_readable, starts_timekeeper, is_idr, is_list_head, is_cpu_or_none, is_text, points_to_text,
	is_runqueues, points_to_log_ring, starts_orc_addresses, starts_orc_entries;
