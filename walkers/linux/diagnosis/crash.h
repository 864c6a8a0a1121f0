/* What the log says went wrong. */
#pragma once

#include "walkers/linux/log/log.h"

struct crash {
	const char *kind, *title;
	/* NULL where the log has none. */
	const struct log_record *panic, *first_oops, *last_oops;
};

/* In the scratch arena. */
struct crash identify_crash(struct query *q);
