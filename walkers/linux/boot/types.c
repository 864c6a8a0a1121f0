/* Where the types of the kernel and its modules come from. */
#include "core/types/btf.h"
#include "walkers/linux/boot/boot.h"

static struct fault read_btf(struct query *q, struct range range, struct type_source *base,
			     struct type_source **types)
{
	const uint8_t *blob;

	if (range.size > MAX_BTF_SIZE)
		return corrupt_at(range.start, "the size of the BTF is absurd");

	struct fault fault =
		space_read_copy(require_memory(q), range.start, range.size, &q->target->arena, &blob);

	return fault.kind ? fault_while(q, fault, "cannot read the BTF")
			  : btf_open(q, blob, range.size, base, types);
}

static struct fault load_kernel_types(struct query *q, struct module *kernel)
{
	const char *path = target_setting(q->target, "btf");
	uint64_t start, stop;

	if (path) {
		kernel->types = btf_open_file(q, path);
		return NO_FAULT;
	}
	struct fault fault = module_load_symbols(q, kernel);

	if (fault.kind)
		return fault;
	if (symbol_address(q, "__start_BTF", &start).kind || symbol_address(q, "__stop_BTF", &stop).kind ||
	    start == stop)
		return fault_printf(q, FAULT_NO_TYPE,
				    "this kernel was built without BTF (CONFIG_DEBUG_INFO_BTF), so the dump "
				    "has no types: "
				    "supply them with --btf FILE");
	return read_btf(q, (struct range){ start, stop - start }, NULL, &kernel->types);
}

/* A module's own section is freed after loading. The kernel keeps a copy, adjusted to its own BTF. */
static bool find_module_btf(struct query *q, const struct module *module, struct range *range)
{
	FOR_EACH(entry, LIST(q, global(q, "btf_modules"), btf_module, "list"))
		if (value_same(q, GET(q, entry.value, btf_module, "module"), value_number(q, module->handle)))
			return value_get(q, GET(q, entry.value, btf_module, "btf.data"), &range->start) &&
			       value_get(q, GET(q, entry.value, btf_module, "btf.data_size"), &range->size);
	return false;
}

static struct fault load_module_types(struct query *q, struct module *module)
{
	struct fault fault = module_load_types(q, &q->target->main);
	struct range range;
	bool found;

	if (fault.kind)
		return fault;
	fault = CAPTURE_FAULT(q, found = find_module_btf(q, module, &range));
	if (found)
		return read_btf(q, range, q->target->main.types, &module->types);
	if (fault_is_about_memory(fault))
		return fault_while(q, fault, "cannot find a module's BTF");
	return fault_printf(q, FAULT_NO_TYPE, "the module %s has no BTF", module->name);
}

struct fault linux_load_types(struct query *q, struct module *module)
{
	return module->name ? load_module_types(q, module) : load_kernel_types(q, module);
}
