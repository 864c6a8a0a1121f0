#pragma once

#include "walkers/linux/fs/paths.h"

/* Each `struct mount` of a `struct mnt_namespace`. */
struct iterator iterate_mounts(struct query *q, struct value namespace);
/* The task whose view of the mounts is the usual one. */
struct value first_user_task(struct query *q);
