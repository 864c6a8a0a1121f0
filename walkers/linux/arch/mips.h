#pragma once

#include "core/arch/mips.h"
#include "walkers/linux/arch/arch.h"

struct fault mips_kernel_paging(struct query *q, struct paging *paging);
