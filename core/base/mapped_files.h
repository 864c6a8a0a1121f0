/* A mapped file that is written over would give wrong answers, or SIGBUS if it shrinks. */
#pragma once

#include "core/query.h"

void mapped_files_add(struct query *q, const char *path, int descriptor);
/* Fails the query if one has changed. One that was renamed over or removed has not. */
void mapped_files_check(struct query *q);
