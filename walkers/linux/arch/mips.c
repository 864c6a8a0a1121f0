#include "walkers/linux/arch/mips.h"

#define STATUS_MODE 0x18

static struct fault sleeping_frame(struct query *q, struct value task, struct frame *frame)
{
	return fault_printf(q, FAULT_UNSUPPORTED, "MIPS stacks cannot be unwound");
}

static struct fault unwind(struct query *q, struct value task, const struct frame *frame,
			   struct frame *caller)
{
	return sleeping_frame(q, task, caller);
}

static bool in_user_mode(const struct registers *registers)
{
	return register_known(registers, MIPS_STATUS) && registers->value[MIPS_STATUS] & STATUS_MODE;
}

const struct linux_arch linux_mips = {
	.arch = &mips_arch,
	.kernel_paging = mips_kernel_paging,
	.sleeping_frame = sleeping_frame,
	.in_user_mode = in_user_mode,
	.unwind = unwind,
};
