/* The tracefs instance of one GDB server, and the removal of those whose servers were killed. */
#pragma once

#include "walkers/linux/trace/probes.h"

struct owned_instance {
	struct tracefs tracefs;
	bool exists;
	int lock; /* on its folder: the kernel drops it when we die, however that happens */
};

/* It fails the query if the kernel cannot be probed. */
void instance_create(struct query *q, struct owned_instance *instance);
/* It needs no query. False if the instance stays, with the reason in its `tracefs`. */
bool instance_remove(struct owned_instance *instance);
/* Tells the user of each one. */
void remove_abandoned_instances(struct query *q);
