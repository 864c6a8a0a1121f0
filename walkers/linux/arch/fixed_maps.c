#include "walkers/linux/arch/fixed_maps.h"

#include "walkers/linux/arch/arch.h"
#include "walkers/linux/boot/vmcoreinfo.h"

struct fixed_map {
	struct range addresses;
	uint64_t offset; /* from a physical address to its virtual one */
};

static bool translate_by(const struct fixed_map *map, uint64_t address, uint64_t *physical)
{
	*physical = address - map->offset;
	return range_holds(map->addresses, address);
}

/* Where other mappings may follow the image closely, it is only known to reach a variable that is noted. */
static void find_noted_image(struct query *q, void *state)
{
	const struct linux_arch *arch = linux_arch(q);
	struct fixed_map *map = state;
	uint64_t start = vmcoreinfo_symbol(q, "_stext"), end = 0;

	if (!start || !arch->image_offset || !arch->image_offset(q, &map->offset, &end))
		return;
	end = MAX(end, ROUND_UP(vmcoreinfo_symbol(q, "init_uts_ns") + KIB, 4 * KIB));
	map->addresses = (struct range){ start, end - MIN(start, end) };
}

bool translate_noted_image(struct query *q, uint64_t address, uint64_t *physical)
{
	struct fixed_map map = { 0 };

	find_noted_image(q, &map);
	return translate_by(&map, address, physical);
}

static const struct fixed_map *noted_image(struct query *q)
{
	static const struct memo memo = { sizeof(struct fixed_map), find_noted_image };

	return target_memo(q, &memo);
}

static void find_whole_image(struct query *q, void *state)
{
	struct fixed_map *map = state;
	uint64_t end;

	*map = *noted_image(q);
	if (map->addresses.size && !symbol_address(q, "__bss_stop", &end).kind && end > map->addresses.start)
		map->addresses.size = end - map->addresses.start;
}

static bool read_variable(struct query *q, const char *name, uint64_t *word)
{
	return value_peek(q, value_as(q, address_of_symbol(q, name), type_word(q)), word);
}

/* Two of the kernel's variables give the end of memory, one in each kind of address. The port must agree. */
static void find_direct_map(struct query *q, void *state)
{
	struct fixed_map *map = state;
	uint64_t end, frames;

	if (!read_variable(q, "high_memory", &end) || !read_variable(q, "max_pfn", &frames))
		return;

	uint64_t size = frames * q->target->machine.page_size;

	if (end - size == linux_arch(q)->direct_offset(q))
		*map = (struct fixed_map){ { end - size, size }, end - size };
}

bool translate_fixed(struct query *q, uint64_t address, uint64_t *physical)
{
	static const struct memo whole_image = { sizeof(struct fixed_map), find_whole_image };
	static const struct memo direct_map = { sizeof(struct fixed_map), find_direct_map };
	const struct stage *symbols = &q->target->main.symbols_stage;

	if (translate_by(noted_image(q), address, physical))
		return true;
	/* The rest needs symbols, and would remember that there are none. */
	if (!noted_image(q)->addresses.size || (symbols->running_in && !symbols->done))
		return false;
	return translate_by(target_memo(q, &whole_image), address, physical) ||
	       translate_by(target_memo(q, &direct_map), address, physical);
}
