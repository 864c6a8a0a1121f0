/* Whether an unwinding step can be believed. */
#pragma once

#include "core/stack/frame.h"

/* A fault if the step has led outside the code, or has not gone up the stack. */
struct fault frame_check_caller(struct query *q, const struct frame *frame, const struct frame *caller,
				bool (*is_code)(struct query *, uint64_t));
