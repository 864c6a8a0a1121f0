#include "walkers/linux/mm/hugetlb.h"

#include "walkers/linux/mm/counters.h"

static struct value page_size_of(struct query *q, struct value hstate)
{
	struct value order = value_load(q, GET(q, hstate, hstate, "order"));

	return order.fault ? order : value_number(q, (uint64_t)1 << (order.bits & 63));
}

static uint64_t sum_pools(struct query *q)
{
	uint64_t sum = 0;

	if (has_symbol(q, "hugetlb_report_meminfo"))
		FOR_EACH(size, iterate_array(q, global(q, "hstates"), global(q, "hugetlb_max_hstate")))
			sum += value_or(q, GET(q, size.value, hstate, "nr_huge_pages"), 0) *
			       value_or(q, page_size_of(q, size.value), 0);
	return sum;
}

struct value hugetlb_pages(struct query *q)
{
	return WHOLE_NUMBER(q, sum_pools(q));
}

static struct value default_hstate(struct query *q)
{
	struct value index = value_load(q, global(q, "default_hstate_idx"));

	return index.fault ? index : value_index(q, global(q, "hstates"), index.bits);
}

struct value hugetlb_page_size(struct query *q)
{
	return page_size_of(q, default_hstate(q));
}

struct value hugetlb_count(struct query *q, const char *member)
{
	return value_member(q, default_hstate(q), member);
}
