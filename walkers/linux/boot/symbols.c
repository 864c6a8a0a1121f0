/* Where the kernel's own symbols come from. */
#include "core/symbols/kallsyms.h"
#include "walkers/linux/boot/boot.h"

static uint64_t noted_symbol(struct query *q, const char *name)
{
	return vmcoreinfo_number_or(q, arena_printf(q->scratch, "SYMBOL(%s)", name), 0);
}

static struct fault locate_kallsyms(struct query *q, struct kallsyms_location *location)
{
	*location = (struct kallsyms_location){
		.count = noted_symbol(q, "kallsyms_num_syms"),
		.names = noted_symbol(q, "kallsyms_names"),
		.token_table = noted_symbol(q, "kallsyms_token_table"),
		.token_index = noted_symbol(q, "kallsyms_token_index"),
		.offsets = noted_symbol(q, "kallsyms_offsets"),
		.relative_base = noted_symbol(q, "kallsyms_relative_base"),
		.addresses = noted_symbol(q, "kallsyms_addresses"),
		.anchor_name = "_stext",
		.anchor_address = noted_symbol(q, "_stext"),
	};
	if (!location->names || !location->count)
		return fault_printf(q, FAULT_NO_SYMBOL,
				    "this kernel's VMCOREINFO does not point at its symbols");
	return NO_FAULT;
}

struct fault linux_load_symbols(struct query *q, struct module *module)
{
	struct kallsyms_location location;
	struct space *memory;
	struct fault fault = target_memory(q, &memory);

	if (fault.kind)
		return fault;
	if (module->name)
		return load_module_symbols(q, module);
	fault = locate_kallsyms(q, &location);
	if (!fault.kind)
		fault = kallsyms_open(q, memory, &location, &module->symbols);
	return fault_while(q, fault, "cannot read the kernel's symbols");
}

bool linux_find_unlisted(struct query *q, const char *name, uint64_t *address)
{
	*address = noted_symbol(q, name);
	return *address != 0;
}
