/* Mounts and their namespaces. */
#pragma once

#include "walkers/linux/fs/paths.h"

/* Each `struct mount` of a `struct mnt_namespace`. Those beyond a broken link are sought by other ways. */
struct iterator iterate_mounts(struct query *q, struct value namespace);
/* For recovery: whichever can be read of all namespaces' mounts. It reports no fault. */
struct iterator iterate_hashed_mounts(struct query *q);
/* The task whose view of the mounts is the usual one, and its namespace and root directory. */
struct value first_user_task(struct query *q);
struct value usual_namespace(struct query *q);
struct location usual_root(struct query *q);

/* False for a mount that is the kernel's own or has been detached. */
bool is_in_namespace(struct query *q, struct value mount);
/* Its path from the top of its namespace. NULL after reporting a fault. */
const char *mount_point(struct query *q, struct value mount);
