#include "core/stack/caller.h"

struct fault frame_check_caller(struct query *q, const struct frame *frame, const struct frame *caller,
				bool (*is_code)(struct query *, uint64_t))
{
	uint64_t sp = frame_sp(q, frame), caller_sp = frame_sp(q, caller);

	if (caller->interrupted)
		return NO_FAULT; /* a handler can have a stack of its own */
	if (!is_code(q, frame_pc(q, caller) - 1))
		return corrupt_at(sp, "the stack holds no return address where it should");
	if (caller_sp < sp || (caller_sp == sp && frame_pc(q, caller) == frame_pc(q, frame)))
		return corrupt_at(sp, "the stack loops");
	return NO_FAULT;
}
