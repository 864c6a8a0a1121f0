/* Where the kernel's own symbols come from. */
#include "walkers/linux/boot/boot.h"

struct fault linux_load_symbols(struct query *q, struct module *module)
{
	struct space *memory;
	struct fault fault = target_memory(q, &memory);

	if (fault.kind)
		return fault;
	if (module->name)
		return load_module_symbols(q, module);
	fault = open_kernel_kallsyms(q, &module->symbols);
	return fault_while(q, fault, "cannot read the kernel's symbols");
}

bool linux_find_unlisted(struct query *q, const char *name, uint64_t *address)
{
	*address = vmcoreinfo_symbol(q, name);
	return *address != 0;
}
