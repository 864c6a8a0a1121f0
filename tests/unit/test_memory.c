/* Address spaces, the page cache and the TLB. */
#include "core/memory/page_cache.h"
#include "tests/kit/files.h"
#include "tests/kit/kit.h"

static void a_word_is_read_in_the_targets_order(struct query *q, struct kit *kit)
{
	uint64_t place = kit_alloc_pages(kit, 2) + KIT_PAGE - 2;
	uint64_t big = kit->word == 8 ? 0x0102030405060708 : 0x01020304;
	uint64_t little = kit->word == 8 ? 0x0807060504030201 : 0x04030201;

	kit_write(kit, place, "\1\2\3\4\5\6\7\10", 8);
	assert_value(q, value_at(type_word(q), NULL, place), kit->big_endian ? big : little);
}

static void a_fault_names_the_first_byte_that_is_lost(struct query *q, struct kit *kit)
{
	const size_t pages = 64, sizes[] = { 2 * KIT_PAGE, 40 * KIT_PAGE };
	uint64_t start = kit_alloc_pages(kit, pages), lost = start + 41 * KIT_PAGE;
	uint8_t *bytes = arena_alloc(q->scratch, pages, KIT_PAGE);

	kit_lose(kit, lost, FAULT_EXCLUDED);
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct fault fault = space_read(require_memory(q), lost - sizes[i] + 8, bytes, sizes[i]);

		assert_fault(fault, FAULT_EXCLUDED);
		assert_int_equal(fault.address, lost);
		assert_fault(space_read(require_memory(q), lost - sizes[i], bytes, sizes[i]), FAULT_NONE);
	}
}

static void a_string_may_end_just_before_lost_memory(struct query *q, struct kit *kit)
{
	uint64_t end = kit_alloc_pages(kit, 1) + KIT_PAGE;
	const char *text;

	kit_write(kit, end - 4, "abc", 4);
	assert_fault(space_read_string(require_memory(q), end - 4, 100, q->scratch, &text), FAULT_NONE);
	assert_string_equal(text, "abc");
	kit_write(kit, end - 1, "d", 1);
	assert_fault(space_read_string(require_memory(q), end - 4, 100, q->scratch, &text), FAULT_UNMAPPED);
}

static void store(struct page_cache *cache, uint64_t key)
{
	memcpy(page_cache_reserve(cache), &key, sizeof(key));
	page_cache_commit(cache, key);
}

static void the_cache_is_bounded_and_keeps_what_is_used(struct query *q, struct kit *kit)
{
	const size_t room = 20, total = 1000;
	struct page_cache *cache = page_cache_new(q->scratch, KIT_PAGE, room * KIT_PAGE);
	size_t held = 0;

	for (uint64_t page = 0; page < total; page++) {
		store(cache, page * KIT_PAGE);
		assert_non_null(page_cache_find(cache, 0));
	}
	for (uint64_t key = 0; key < total * KIT_PAGE; key += KIT_PAGE) {
		const uint8_t *block = page_cache_find(cache, key);

		if (block)
			assert_memory_equal(block, &key, sizeof(key));
		held += block != NULL;
	}
	assert_int_equal(held, room);
	page_cache_clear(cache);
	assert_null(page_cache_find(cache, 0));
}

static void only_a_live_target_is_read_again(struct query *q, struct kit *kit)
{
	struct value word = value_at(type_word(q), NULL, kit_alloc(kit, kit->word));

	assert_value(q, word, 0);
	target_refresh(kit->target);
	assert_value(q, word, 0);
	assert_int_equal(kit->blocks_fetched, 1);
	kit->image.live = true;
	target_refresh(kit->target);
	assert_value(q, word, 0);
	assert_int_equal(kit->blocks_fetched, 2);
}

static size_t blocks_kept_for_slim(const struct target *target)
{
	size_t count = 0;

	for (size_t i = 0; i < target->blocks_read.capacity; i++)
		count += (size_t)__builtin_popcountll(target->blocks_read.entries[i].number);
	return count;
}

static void reading_ahead_changes_no_answer(struct query *q, struct kit *kit)
{
	const size_t pages = 400, lost = 150, wanted = 300;
	uint64_t start = kit_alloc_pages(kit, pages), word;

	for (size_t i = 0; i < pages; i++)
		kit_put_word(kit, start + i * KIT_PAGE, i);
	kit_lose(kit, start + lost * KIT_PAGE, FAULT_EXCLUDED);
	for (size_t i = 0; i < wanted; i++) {
		assert_fault(space_read_word(require_memory(q), start + i * KIT_PAGE, &word),
			     i == lost ? FAULT_EXCLUDED : FAULT_NONE);
		assert_int_equal(word, i == lost ? 0 : i);
	}
	assert_int_equal(blocks_kept_for_slim(kit->target), wanted - 1);

	uint64_t fetched = kit->blocks_fetched;

	assert_value(q, value_at(type_word(q), NULL, start + wanted * KIT_PAGE), wanted);
	assert_int_equal(kit->blocks_fetched, fetched);
}

static void a_live_target_is_not_read_ahead(struct query *q, struct kit *kit)
{
	const size_t pages = 100, wanted = 50;
	uint64_t start = kit_alloc_pages(kit, pages);

	kit->image.live = true;
	for (size_t i = 0; i < wanted; i++)
		assert_value(q, value_at(type_word(q), NULL, start + i * KIT_PAGE), 0);
	assert_int_equal(kit->blocks_fetched, wanted);
}

static struct inquest *open_with_word(const char *bytes, struct buffer (*write)(const struct kit_dump *))
{
	struct kit_dump dump = kit_dump_new(8, false);

	kit_dump_memory(&dump, KIT_PAGE, memcpy(arena_alloc(kit_arena(), 1, KIT_PAGE), bytes, 8), KIT_PAGE);
	kit_dump_vmcoreinfo(&dump, "PAGESIZE=4096\n");
	return kit_open(write(&dump));
}

static void two_dumps_are_open_at_once(void **state)
{
	const char *const words[] = { "first..", "second." };
	struct inquest *dumps[] = { open_with_word(words[0], kit_kdump), open_with_word(words[1], kit_elf) };
	char word[8];

	for (size_t i = 0; i < 4; i++) {
		assert_fault(space_read(dumps[i % 2]->target.physical, KIT_PAGE, word, 8), FAULT_NONE);
		assert_string_equal(word, words[i % 2]);
	}
	inquest_free(dumps[0]);
	assert_fault(space_read(dumps[1]->target.physical, KIT_PAGE, word, 8), FAULT_NONE);
	inquest_free(dumps[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_EVERY_MACHINE(a_word_is_read_in_the_targets_order),
		ON_EVERY_MACHINE(a_fault_names_the_first_byte_that_is_lost),
		ON_X86_64(a_string_may_end_just_before_lost_memory),
		ON_X86_64(the_cache_is_bounded_and_keeps_what_is_used),
		ON_X86_64(only_a_live_target_is_read_again),
		ON_X86_64(reading_ahead_changes_no_answer),
		ON_X86_64(a_live_target_is_not_read_ahead),
		cmocka_unit_test(two_dumps_are_open_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
