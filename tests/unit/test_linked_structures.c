/* Lists, hash lists, red-black trees and xarrays: sound, broken, and changing on a live kernel. */
#include "walkers/linux/containers/containers.h"

#include <stdlib.h>

#include "tests/kit/kit.h"

#define LINK_AT 16
#define POISON 0xdead0100
#define SLOTS 64
#define SLOTS_AT 32

/* The links of entries that have the keys 'a' and on, each on a page of its own. */
struct entries {
	struct kit *kit;
	uint64_t head, link[8];
};

static struct entries new_entries(struct kit *kit)
{
	struct entries entries = { kit, kit_alloc_pages(kit, 1) };
	uint32_t letter = kit_int(&kit->btf, "char", 1, true);
	uint32_t link = kit_struct(&kit->btf, "link", 3 * kit->word, NULL);

	kit_struct(&kit->btf, "entry", 48, FIELDS({ "key", letter }, { "link", link, LINK_AT }));
	for (size_t i = 0; i < COUNT_OF(entries.link); i++) {
		entries.link[i] = kit_alloc_pages(kit, 1) + LINK_AT;
		kit_put(kit, entries.link[i] - LINK_AT, 1, 'a' + i);
	}
	return entries;
}

/* A letter names an entry, 'H' the head, '!' a poisoned pointer, and anything else NULL. */
static uint64_t named(const struct entries *entries, char name)
{
	if (name >= 'a' && name <= 'h')
		return entries->link[name - 'a'];
	return name == 'H' ? entries->head : name == '!' ? POISON : 0;
}

static void set_link(const struct entries *entries, char holder, unsigned word, char target)
{
	kit_put_word(entries->kit, named(entries, holder) + (uint64_t)word * entries->kit->word,
		     named(entries, target));
}

/* Links each to the next, both ways. */
static void chain(const struct entries *entries, const char *order)
{
	for (; order[1]; order++) {
		set_link(entries, order[0], 0, order[1]);
		set_link(entries, order[1], 1, order[0]);
	}
}

typedef struct iterator walker(struct query *q, struct value head, const struct path *member);

static const char *collect(struct query *q, struct iterator *iterator, size_t most)
{
	struct text keys = { kit_arena() };

	while (keys.length < most && iterator_next(iterator))
		text_printf(&keys, "%c", (char)value_or(q, GET(q, iterator->value, entry, "key"), '?'));
	return text_string(&keys);
}

static struct iterator start(struct query *q, const struct entries *entries, walker *iterate)
{
	return iterate(q, value_number(q, entries->head), PATH(q, entry, "link"));
}

#define assert_rest(q, walk, keys, kind)                                                 \
	do {                                                                             \
		const char *keys_;                                                       \
		struct iterator rest_ = walk;                                            \
		struct fault fault_ = CAPTURE_FAULT(q, keys_ = collect(q, &rest_, 100)); \
		assert_string_equal(keys_, keys);                                        \
		assert_fault(fault_, kind);                                              \
	} while (0)

static void a_list_is_walked_in_order(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);

	chain(&entries, "HH");
	assert_rest(q, start(q, &entries, iterate_list), "", FAULT_NONE);
	chain(&entries, "HcabH");
	assert_rest(q, start(q, &entries, iterate_list), "cab", FAULT_NONE);
	assert_rest(q, LIST(q, ABSENT, entry, "link"), "", FAULT_NONE);
}

static void one_bad_link_loses_no_entry(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);

	for (unsigned live = 0; live < 2; live++) {
		kit->image.live = kit->image.unstopped = live;
		for (const char *holder = "Habcd"; *holder; holder++) {
			for (const char *target = "!0h"; *target; target++) {
				for (unsigned word = 0; word < 2; word++) {
					chain(&entries, "HabcdH");
					set_link(&entries, *holder, word, *target);
					assert_rest(q, start(q, &entries, iterate_list), "abcd",
						    FAULT_CORRUPT);
				}
			}
		}
	}
}

static void a_cycle_gives_each_entry_once(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);

	chain(&entries, "HabcdH");
	set_link(&entries, 'c', 0, 'a');
	assert_rest(q, start(q, &entries, iterate_list), "abcd", FAULT_CORRUPT);
}

static void a_list_is_taken_up_beyond_a_lost_page(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);

	chain(&entries, "HabcdH");
	kit_lose(kit, named(&entries, 'b'), FAULT_EXCLUDED);
	assert_rest(q, start(q, &entries, iterate_list), "acd", FAULT_EXCLUDED);
}

/* The walk has given "ab" when the list becomes `after`. As on a live kernel, the cache keeps old pages. */
static struct iterator change_under_a_walk(struct query *q, const struct entries *entries, const char *after)
{
	struct kit *kit = entries->kit;

	kit->image.live = kit->image.unstopped = true;
	kit->writes_pass_the_cache = false;
	chain(entries, "HabcdH");

	struct iterator iterator = start(q, entries, iterate_list);

	assert_string_equal(collect(q, &iterator, 2), "ab");
	kit->writes_pass_the_cache = true;
	for (const char *name = "abcd"; *name; name++) {
		set_link(entries, *name, 0, '!');
		set_link(entries, *name, 1, '!');
	}
	chain(entries, after);
	return iterator;
}

static void a_list_that_changes_is_read_again(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);

	assert_rest(q, change_under_a_walk(q, &entries, "HabdH"), "d", FAULT_NONE);
	assert_rest(q, change_under_a_walk(q, &entries, "HabecdH"), "ecd", FAULT_NONE);
	assert_rest(q, change_under_a_walk(q, &entries, "HacdH"), "cd", FAULT_NONE);
	assert_rest(q, change_under_a_walk(q, &entries, "HbdacH"), "dc", FAULT_NONE);
	assert_rest(q, change_under_a_walk(q, &entries, "HH"), "", FAULT_NONE);
}

static void entries_that_left_for_another_head_end_the_walk(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);
	struct iterator iterator = change_under_a_walk(q, &entries, "abda");

	chain(&entries, "HH");
	assert_rest(q, iterator, "d", FAULT_NONE);
}

/* Whatever the links say, a walk ends and gives no entry twice. */
static void random_links_never_repeat_an_entry(struct query *q, struct kit *kit)
{
	walker *const walkers[] = { iterate_list, iterate_hlist, iterate_rbtree };
	struct entries entries = new_entries(kit);

	srandom(1);
	for (int round = 0; round < 600; round++) {
		for (const char *name = "Habcdefgh"; *name; name++)
			for (unsigned word = 0; word < 3; word++)
				set_link(&entries, *name, word, '0');
		chain(&entries, "HabcdefghH");
		for (long left = random() % 8; left >= 0; left--)
			set_link(&entries, "Habcdefgh"[random() % 9], (unsigned)random() % 3,
				 "Habcdefgh!0"[random() % 11]);

		struct iterator walk = start(q, &entries, walkers[round % 3]);
		const char *keys;

		(void)CAPTURE_FAULT(q, keys = collect(q, &walk, 100));
		for (; *keys; keys++)
			assert_null(strchr(keys + 1, *keys));
	}
}

static void a_hash_list_ends_at_null_a_marker_or_a_break(struct query *q, struct kit *kit)
{
	struct entries entries = new_entries(kit);

	assert_rest(q, start(q, &entries, iterate_hlist), "", FAULT_NONE);
	chain(&entries, "Habc");
	assert_rest(q, start(q, &entries, iterate_hlist), "abc", FAULT_NONE);
	kit_put_word(kit, named(&entries, 'c'), 0x2b);
	assert_rest(q, start(q, &entries, iterate_hlist), "abc", FAULT_NONE);
	for (const char *target = "!aH"; *target; target++) {
		set_link(&entries, 'c', 0, *target);
		assert_rest(q, start(q, &entries, iterate_hlist), "abc", FAULT_CORRUPT);
	}
}

enum {
	PARENT,
	RIGHT,
	LEFT
};

/* Each triple is a node and its two children. The lowest bit of a parent's address holds a colour. */
static void plant_tree(const struct entries *entries)
{
	set_link(entries, 'H', 0, 'd');
	for (const char *node = "dbfbacfega--c--e--g--"; *node; node += 3) {
		for (unsigned side = 1; side <= 2; side++) {
			set_link(entries, *node, side == 1 ? LEFT : RIGHT, node[side]);
			if (node[side] != '-')
				kit_put_word(entries->kit, named(entries, node[side]),
					     named(entries, *node) | side % 2);
		}
	}
	kit_put_word(entries->kit, named(entries, 'd'), 1);
}

static void a_tree_loses_only_the_branch_that_is_broken(struct query *q, struct kit *kit)
{
	const struct {
		char holder, target;
		unsigned word;
		const char *keys;
	} breaks[] = {
		{ 'b', '!', RIGHT, "abdefg" }, { 'e', 'd', LEFT, "abcdefg" }, { 'g', 'g', RIGHT, "abcdefg" },
		{ 'f', 'a', PARENT, "abcd" },  { 'b', 'a', RIGHT, "abdefg" }, { 'd', 'f', PARENT, "" },
	};
	struct entries entries = new_entries(kit);

	assert_rest(q, start(q, &entries, iterate_rbtree), "", FAULT_NONE);
	plant_tree(&entries);
	assert_rest(q, start(q, &entries, iterate_rbtree), "abcdefg", FAULT_NONE);
	for (size_t i = 0; i < COUNT_OF(breaks); i++) {
		plant_tree(&entries);
		set_link(&entries, breaks[i].holder, breaks[i].word, breaks[i].target);
		assert_rest(q, start(q, &entries, iterate_rbtree), breaks[i].keys, FAULT_CORRUPT);
	}
	plant_tree(&entries);
	kit_lose(kit, named(&entries, 'b'), FAULT_EXCLUDED);
	assert_rest(q, start(q, &entries, iterate_rbtree), "defg", FAULT_EXCLUDED);
}

static void define_xarray(struct kit *kit)
{
	struct kit_btf *btf = &kit->btf;
	uint32_t byte = kit_int(btf, "unsigned char", 1, false), pointer = kit_pointer(btf, 0);
	uint32_t array = kit_struct(btf, "xarray", 16, FIELDS({ "xa_head", pointer, 8 }));

	kit_struct(btf, "idr", 24, FIELDS({ "idr_rt", array }, { "idr_base", byte, 16 }));
	kit_struct(btf, "xa_node", SLOTS_AT + SLOTS * kit->word,
		   FIELDS({ "shift", byte }, { "offset", byte, 1 }, { "parent", pointer, 8 },
			  { "slots", kit_array(btf, pointer, SLOTS), SLOTS_AT }));
}

static void set_slot(struct kit *kit, uint64_t node, uint64_t slot, uint64_t entry)
{
	kit_put_word(kit, node + SLOTS_AT + slot * kit->word, entry);
}

static uint64_t new_node(struct kit *kit, unsigned shift, uint64_t parent, unsigned slot)
{
	uint64_t node = kit_alloc_pages(kit, 1);

	kit_put(kit, node, 1, shift);
	kit_put(kit, node + 1, 1, slot);
	kit_put_word(kit, node + 8, parent);
	if (parent)
		set_slot(kit, parent, slot, node | 2);
	return node;
}

static void assert_entries(struct query *q, struct iterator iterator, const char *wanted,
			   enum fault_kind kind)
{
	struct text text = { kit_arena() };
	struct fault fault = CAPTURE_FAULT(q, while (iterator_next(&iterator))
						      text_printf(&text, "%" PRIu64 "=%" PRIx64 " ",
								  iterator.index, iterator.value.bits));

	assert_string_equal(text_string(&text), wanted);
	assert_fault(fault, kind);
}

static void an_xarray_gives_its_entries_by_key(struct query *q, struct kit *kit)
{
	struct value array = value_number(q, kit_alloc(kit, 24));
	uint64_t top = new_node(kit, 6, 0, 0), low = new_node(kit, 0, top, 0),
		 high = new_node(kit, 0, top, 63);

	define_xarray(kit);
	assert_entries(q, iterate_xarray(q, array), "", FAULT_NONE);
	kit_put_word(kit, array.bits + 8, 0xa0);
	assert_entries(q, iterate_xarray(q, array), "0=a0 ", FAULT_NONE);

	kit_put_word(kit, array.bits + 8, top | 2);
	set_slot(kit, low, 1, 0xb0);
	set_slot(kit, low, 2, 1 << 2 | 2); /* a sibling of the slot before */
	set_slot(kit, low, 3, 257 << 2 | 2); /* reserved */
	set_slot(kit, top, 2, 0xc1); /* a value, for 64 keys */
	set_slot(kit, high, 63, 0xd0);
	assert_entries(q, iterate_xarray(q, array), "1=b0 128=c1 4095=d0 ", FAULT_NONE);
	kit_put(kit, array.bits + 16, 1, 5);
	assert_entries(q, iterate_idr(q, array), "6=b0 133=c1 4100=d0 ", FAULT_NONE);

	set_slot(kit, low, 9, top | 2);
	set_slot(kit, top, 5, low | 2);
	assert_entries(q, iterate_xarray(q, array), "1=b0 128=c1 4095=d0 ", FAULT_CORRUPT);
	kit_lose(kit, low, FAULT_EXCLUDED);
	assert_entries(q, iterate_xarray(q, array), "128=c1 4095=d0 ", FAULT_EXCLUDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_EVERY_MACHINE(a_list_is_walked_in_order),
		ON_EVERY_MACHINE(one_bad_link_loses_no_entry),
		ON_EVERY_MACHINE(a_cycle_gives_each_entry_once),
		ON_EVERY_MACHINE(a_list_is_taken_up_beyond_a_lost_page),
		ON_EVERY_MACHINE(a_list_that_changes_is_read_again),
		ON_EVERY_MACHINE(entries_that_left_for_another_head_end_the_walk),
		ON_EVERY_MACHINE(random_links_never_repeat_an_entry),
		ON_EVERY_MACHINE(a_hash_list_ends_at_null_a_marker_or_a_break),
		ON_EVERY_MACHINE(a_tree_loses_only_the_branch_that_is_broken),
		ON_EVERY_MACHINE(an_xarray_gives_its_entries_by_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
