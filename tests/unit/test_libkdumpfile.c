/*
 * Our pages against libkdumpfile's, and our x86-64 translations against libaddrxlat's, which finds the page
 * tables and their depth by itself. It takes a dump's path, and without one uses the sample.
 */
#include <fcntl.h>
#include <libkdumpfile/kdumpfile.h>
#include <unistd.h>

#include "core/base/bytes.h"
#include "tests/kit/files.h"
#include "tests/kit/kit.h"

#define ADDRESSES_WANTED 100000

static const char *path;
static kdump_ctx_t *oracle;

static kdump_status read_theirs(uint64_t address, uint8_t page[KIT_PAGE])
{
	return kdump_read(oracle, KDUMP_MACHPHYSADDR, address, page, &(size_t){ KIT_PAGE });
}

/* Some pages that a filtered ELF file has dropped, they give as zeros. */
static void assert_they_lack(uint64_t address)
{
	static const uint8_t zeros[KIT_PAGE];
	uint8_t page[KIT_PAGE] = { 1 };

	if (read_theirs(address, page) != KDUMP_ERR_NODATA)
		assert_int_equal(memcmp(page, zeros, KIT_PAGE), 0);
}

static bool next_stored(struct query *q, struct range *range)
{
	const struct image_memory *memory = &q->target->image->physical;

	return memory->next_range(memory->context, range->start + range->size, range);
}

static void compare_pages(struct query *q, void *unused)
{
	uint8_t ours[KIT_PAGE], theirs[KIT_PAGE];
	uint64_t compared = 0, address = 0;

	for (struct range range = { 0 }; next_stored(q, &range);) {
		/* The ends of each gap show that they have no page that we lack. */
		if (range.start >= address + KIT_PAGE) {
			assert_they_lack(address);
			assert_they_lack(range.start / KIT_PAGE * KIT_PAGE - KIT_PAGE);
		}
		for (address = ROUND_UP(range.start, KIT_PAGE); range_holds(range, address + KIT_PAGE - 1);
		     address += KIT_PAGE, compared++) {
			assert_fault(space_read(q->target->physical, address, ours, KIT_PAGE), FAULT_NONE);
			assert_int_equal(read_theirs(address, theirs), KDUMP_OK);
			assert_int_equal(memcmp(ours, theirs, KIT_PAGE), 0);
		}
		address = ROUND_UP(range.start + range.size, KIT_PAGE);
	}
	print_message("%" PRIu64 " pages agree\n", compared);
	assert_true(compared > 1000);
}

struct tally {
	uint64_t small, large, unmapped;
};

static void compare_address(struct query *q, addrxlat_step_t step, uint64_t address, struct tally *tally)
{
	struct translation ours;
	struct fault fault = space_translate(require_memory(q), address, &ours);

	step.base.addr = address;

	addrxlat_status status = addrxlat_walk(&step);

	addrxlat_ctx_clear_err(step.ctx);
	assert_int_equal(status == ADDRXLAT_OK, !fault.kind);
	if (!fault.kind) {
		assert_int_equal(ours.physical, step.base.addr);
		*(ours.page_size == KIT_PAGE ? &tally->small : &tally->large) += 1;
	} else if (status == ADDRXLAT_ERR_NOTPRESENT) {
		assert_fault(fault, FAULT_UNMAPPED);
		tally->unmapped++;
	}
}

/* The words in memory that look like kernel addresses point everywhere: text, modules, stacks, freed memory.
 */
static void compare_translations(struct query *q, void *unused)
{
	addrxlat_step_t step = { 0 };
	struct tally tally = { 0 };
	struct map seen = { 0 };
	uint8_t page[KIT_PAGE];

	assert_int_equal(kdump_set_string_attr(oracle, KDUMP_ATTR_OSTYPE, "linux"), KDUMP_OK);
	assert_int_equal(kdump_get_addrxlat(oracle, &step.ctx, &step.sys), KDUMP_OK);
	step.meth = addrxlat_sys_get_meth(step.sys, ADDRXLAT_SYS_METH_PGT);
	assert_int_equal(step.meth->param.pgt.pf.nfields - 1, require_memory(q)->paging.levels);
	for (struct range range = { 0 }; seen.count < ADDRESSES_WANTED && next_stored(q, &range);) {
		range.size = MIN(range.size, KIT_PAGE);
		assert_fault(space_read(q->target->physical, range.start, page, range.size), FAULT_NONE);
		for (size_t offset = 0; offset + 8 <= range.size; offset += 8) {
			uint64_t word = decode64(page + offset, false);

			if (word >> 56 == 0xff && map_add(q->scratch, &seen, word / KIT_PAGE))
				compare_address(q, step, word, &tally);
		}
	}
	addrxlat_sys_decref(step.sys);
	addrxlat_ctx_decref(step.ctx);
	print_message("with %u levels, %" PRIu64 " small, %" PRIu64 " large and %" PRIu64
		      " unmapped pages agree\n",
		      require_memory(q)->paging.levels, tally.small, tally.large, tally.unmapped);
	assert_true(tally.small > 100 && tally.large > 100 && tally.unmapped > 10);
}

static void compare(void **work)
{
	struct inquest *inquest = inquest_new();
	int descriptor = open(path, O_RDONLY);

	oracle = kdump_new();
	assert_int_equal(kdump_open_fd(oracle, descriptor), KDUMP_OK);
	assert_int_equal(inquest_open(inquest, path), INQUEST_COMPLETE);
	assert_int_equal(query_run(&inquest->target, (void (*)(struct query *, void *)) * work, NULL),
			 INQUEST_COMPLETE);
	inquest_free(inquest);
	kdump_free(oracle);
	close(descriptor);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		{ "pages", compare, .initial_state = (void *)compare_pages },
		{ "translations", compare, .initial_state = (void *)compare_translations },
	};

	path = argc > 1 ? argv[1] : kit_sample();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
