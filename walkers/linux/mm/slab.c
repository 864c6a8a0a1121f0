#include "walkers/linux/mm/slab.h"

#define MAX_SLAB_ORDER 20

struct fault read_slab_layout(struct query *q, struct value page, struct slab_layout *slab)
{
	bool is_slab = false;
	struct fault fault = page.fault ? value_fault(page)
					: CAPTURE_FAULT(q, is_slab = page_has_type(q, page, PAGE_SLAB));

	if (fault.kind || !is_slab)
		return fault.kind ? fault : fault_at(FAULT_ABSENT, page.bits);

	uint64_t order;

	slab->page = page;
	slab->cache = value_deref(q, SLAB_GET(q, page, "slab_cache"));
	fault = CAPTURE_FAULT(q, {
		value_get(q, GET(q, slab->cache, kmem_cache, "size"), &slab->stride);
		value_get(q, GET(q, slab->cache, kmem_cache, "red_left_pad"), &slab->red_zone);
		value_get(q, SLAB_GET(q, page, "objects"), &slab->count);
		value_get(q, page_to_address(q, page), &slab->first_object);
		value_get(q, page_order(q, page), &order);
	});
	slab->first_object += slab->red_zone;
	if (!fault.kind &&
	    (!slab->stride || order > MAX_SLAB_ORDER || slab->count * slab->stride > page_size(q) << order))
		return broken_link(q, page.bits, "a slab's objects do not fit in it");
	return fault;
}

struct fault find_slab_object(struct query *q, uint64_t address, struct slab_object *object)
{
	struct slab_layout *slab = &object->slab;
	struct fault fault = read_slab_layout(q, page_head(q, address_to_page(q, address)), slab);

	if (fault.kind)
		return fault;
	object->index = (address - (slab->first_object - slab->red_zone)) / slab->stride;
	object->address = slab->first_object + object->index * slab->stride;
	return object->index < slab->count ? NO_FAULT : fault_at(FAULT_ABSENT, address);
}

struct value slab_cache_of_address(struct query *q, uint64_t address)
{
	struct slab_object object;
	struct fault fault = find_slab_object(q, address, &object);

	return fault.kind ? value_from_fault(fault) : object.slab.cache;
}

struct value node_of_address(struct query *q, uint64_t address)
{
	return page_node(q, address_to_page(q, address));
}
