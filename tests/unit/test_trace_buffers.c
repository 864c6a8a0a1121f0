/* ftrace's pages, trace_printk()'s packed arguments and the words of a call, on every word size and byte
 * order. */
#include "core/base/bytes.h"
#include "tests/kit/kit.h"
#include "walkers/linux/trace/arguments.h"
#include "walkers/linux/trace/fields.h"
#include "walkers/linux/trace/rings.h"

#define STAMP 5000000000
#define MISSED_EVENTS_FLAG (1U << 31)
#define PADDING 29
#define TIME_EXTENSION 30
#define TIME_STAMP 31

struct page {
	struct kit *kit;
	uint64_t start, next;
};

static struct page new_page(struct kit *kit)
{
	uint64_t start = kit_alloc_pages(kit, 1);

	kit_put(kit, start, 8, STAMP);
	return (struct page){ kit, start, start + 8 + kit->word };
}

/* `size` includes the header. The word after the header is `operand`. */
static void add_event(struct page *page, uint32_t type, uint32_t delta, uint32_t operand, uint32_t size)
{
	struct kit *kit = page->kit;

	kit_put(kit, page->next, 4, kit->big_endian ? type << 27 | delta : delta << 5 | type);
	kit_put(kit, page->next + 4, 4, operand);
	page->next += size;
	kit_put_word(kit, page->start + 8, (page->next - page->start - 8 - kit->word) | MISSED_EVENTS_FLAG);
}

/* Each record as "TIME/SIZE ", with the time from the page's stamp, and then the kind of any fault. */
static const char *events_on(struct query *q, const struct page *page, uint64_t consumed)
{
	struct page_cursor cursor = { arena_alloc(q->scratch, KIT_PAGE, 1) };
	struct text text = { q->scratch };
	struct ring_event event;
	struct fault fault = CAPTURE_FAULT(q, {
		load_page(q, &(struct trace_ring){ .page_size = KIT_PAGE },
			  &(struct ring_page){ page->start, consumed }, &cursor);
		while (next_event(q, &cursor, &event))
			text_printf(&text, "%" PRIu64 "/%" PRIu32 " ", event.time - STAMP, event.size);
	});

	text_add(&text, fault.kind ? fault_name(fault.kind) : "");
	return text_string(&text);
}

static void every_kind_of_event_is_read(struct query *q, struct kit *kit)
{
	struct page page = new_page(kit);
	uint64_t later = STAMP + 900000000;

	add_event(&page, 3, 10, 0, 16);
	add_event(&page, 0, 5, 204, 208);
	add_event(&page, PADDING, 1, 20, 24);
	add_event(&page, TIME_EXTENSION, 7, 2, 8);
	add_event(&page, 28, 0, 0, 116);
	add_event(&page, TIME_STAMP, later & low_bits(27), (uint32_t)(later >> 27), 8);
	add_event(&page, 2, 3, 0, 12);
	add_event(&page, PADDING, 0, 0, 64);
	assert_string_equal(events_on(q, &page, 0), "10/12 15/200 268435478/112 900000003/8 ");
	assert_string_equal(events_on(q, &page, 16 + 208), "268435478/112 900000003/8 ");
	assert_string_equal(events_on(q, &page, UINT64_MAX), "");
}

static void a_bad_length_costs_the_rest_of_its_page(struct query *q, struct kit *kit)
{
	static const uint32_t bad[][2] = { { 0, 0 }, { 0, 8 },	     { 0, UINT32_MAX }, { 0, 4000 },
					   { 1, 0 }, { PADDING, 0 }, { 28, 0 } };

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		struct page page = new_page(kit);

		add_event(&page, 2, 1, 0, 12);
		add_event(&page, bad[i][0], 1, bad[i][1], 16);
		assert_string_equal(events_on(q, &page, 0), "1/8 corrupt");
	}
}

static void a_page_that_cannot_be_trusted_gives_nothing(struct query *q, struct kit *kit)
{
	struct page overfull = new_page(kit), lost = new_page(kit);

	add_event(&overfull, 2, 1, 0, KIT_PAGE);
	assert_string_equal(events_on(q, &overfull, 0), "corrupt");
	kit_lose(kit, lost.start, FAULT_EXCLUDED);
	assert_string_equal(events_on(q, &lost, 0), "excluded");
}

static void a_field_must_lie_within_its_record(struct query *q, struct kit *kit)
{
	uint8_t data[20] = { 0 };
	struct trace_record record = { .data = data, .size = sizeof(data) };
	struct trace_field located = {
		.offset = 8, .size = 4, .shape = FIELD_STRING, .place = FIELD_DATA_LOC
	};
	struct trace_field number = { .offset = 16, .size = 2, .is_signed = true };
	uint64_t value;
	size_t size;

	encode(data + 8, 4, kit->big_endian, 4 << 16 | 4);
	assert_ptr_equal(trace_field_bytes(q, &record, &located, &size), data + 4);
	located.place = FIELD_REL_LOC;
	assert_ptr_equal(trace_field_bytes(q, &record, &located, &size), data + 16);
	assert_int_equal(size, 4);
	encode(data + 8, 4, kit->big_endian, 5 << 16 | 4);
	assert_null(trace_field_bytes(q, &record, &located, &size));

	encode(data + 16, 2, kit->big_endian, (uint64_t)-2);
	assert_true(trace_field_number(q, &record, &number, &value));
	assert_int_equal((int64_t)value, -2);
	number.offset = UINT32_MAX;
	assert_false(trace_field_number(q, &record, &number, &value));
}

struct packing {
	struct kit *kit;
	uint8_t bytes[256];
	size_t size;
};

static void pack(struct packing *packing, size_t size, uint64_t number)
{
	packing->size = ROUND_UP(packing->size, MIN(size, 4));
	encode(packing->bytes + packing->size, size, packing->kit->big_endian, number);
	packing->size += size;
}

static void pack_string(struct packing *packing, const char *text)
{
	memcpy(packing->bytes + packing->size, text, strlen(text) + 1);
	packing->size += strlen(text) + 1;
}

static void packed_numbers_print_as_with_printf(struct query *q, struct kit *kit)
{
#define FORMAT "%c|%hd|%5d|%-5u|%+05d|%#010x|%llX|%hhu|%*d|%.3s|%6s|%o|%.4d|100%%"
	struct packing packing = { kit };

	pack(&packing, 1, 'x');
	pack(&packing, 2, (uint64_t)-3);
	pack(&packing, 4, (uint64_t)-42);
	pack(&packing, 4, 7);
	pack(&packing, 4, 12);
	pack(&packing, 4, 0xbeef);
	pack(&packing, 8, 0x123456789abc);
	pack(&packing, 1, 200);
	pack(&packing, 4, (uint64_t)-4);
	pack(&packing, 4, 9);
	pack_string(&packing, "abcdef");
	pack_string(&packing, "%n");
	pack(&packing, 4, 8);
	pack(&packing, 4, 5);
	assert_string_equal(format_packed(q, FORMAT, packing.bytes, packing.size).text,
			    arena_printf(q->scratch, FORMAT, 'x', (short)-3, -42, 7U, 12, 0xbeefU,
					 0x123456789abcULL, (unsigned char)200, -4, 9, "abcdef", "%n", 8U,
					 5));
	for (size_t size = 0; size < packing.size; size++)
		assert_fault(format_packed(q, FORMAT, packing.bytes, size).fault, FAULT_CORRUPT);
#undef FORMAT
}

static void packed_pointers_print_as_in_the_kernel(struct query *q, struct kit *kit)
{
	struct packing packing = { kit };
	uint64_t code = kit_alloc(kit, 0x40);

	kit_symbol(kit, "work", 'T', code);
	kit_symbol(kit, "rest", 'T', code + 0x40);
	pack(&packing, kit->word, code + 8);
	pack_string(&packing, "10.0.0.1");
	pack(&packing, kit->word, code + 8);
	pack(&packing, kit->word, (uint64_t)-7);
	assert_string_equal(format_packed(q, "%pS %pI4, %ps %ld %n never", packing.bytes, packing.size).text,
			    "work+0x8/0x40 10.0.0.1, work -7 ");
}

static const char *arguments_in(struct query *q, const char *function, const uint64_t *words, size_t count)
{
	struct cell cells[MAX_ARGUMENT_WORDS];
	const struct argument_list *list = arguments_of(q, &(struct traced_function){ function });
	struct cell record = record_cell(q, cells, argument_cells(q, list, words, count, cells));

	return cell_format(q->scratch, &record);
}

static void arguments_follow_the_calling_convention(struct query *q, struct kit *kit)
{
	struct kit_btf *btf = &kit->btf;
	uint32_t integer = kit_int(btf, "int", 4, true), wide = kit_int(btf, "long long", 8, true);
	uint32_t mode = kit_enum(btf, "mode", 4, CONSTANTS({ "FAST", 1 }));
	uint32_t large = kit_struct(btf, "large", 64, FIELDS({ "first", integer }));
	uint32_t seek = kit_prototype(btf, integer,
				      FIELDS({ "fd", integer }, { "to", wide }, { "how", mode }), false);
	const uint64_t wide_words[] = { 0x55555555ffffffff, 0x100000002, 1, 99 };
	const uint64_t narrow_words[] = { 0xffffffff, 99, kit->big_endian ? 1 : 2, kit->big_endian ? 2 : 1,
					  1 };

	kit_refer(btf, KIND_FUNC, "seek", seek);
	kit_refer(btf, KIND_FUNC, "twin", seek);
	kit_refer(btf, KIND_FUNC, "make", kit_prototype(btf, large, FIELDS({ "n", integer }), false));
	kit_refer(
		btf, KIND_FUNC, "take",
		kit_prototype(btf, 0, FIELDS({ "n", integer }, { "copy", large }, { "m", integer }), false));
	for (const char *const *name = (const char *[]){ "seek", "twin", "twin", "make", "take", NULL };
	     *name; name++)
		kit_symbol(kit, *name, 't', kit_alloc(kit, 16));

	assert_string_equal(kit->word == 8 ? arguments_in(q, "seek", wide_words, 4)
					   : arguments_in(q, "seek", narrow_words, 5),
			    "fd=-1 to=4294967298 how=FAST");
	assert_string_equal(arguments_in(q, "seek", narrow_words, 1), "fd=-1");
	assert_string_equal(arguments_in(q, "twin", narrow_words, 2), "arg1=0xffffffff arg2=0x63");
	assert_string_equal(arguments_in(q, "make", narrow_words, 2), "n=99");
	assert_string_equal(arguments_in(q, "take", narrow_words, 2), "n=-1 arg2=0x63");
}

#define RING_PAGES 4

/* Only what the walk over the pages reads, as words in this order. */
static void declare_ring(struct kit *kit)
{
	struct kit_btf *btf = &kit->btf;
	uint32_t w = kit->word, word = kit_int(btf, "long", w, false);
	uint32_t link = kit_pointer(btf, kit_next_id(btf) + 1);
	uint32_t list = kit_struct(btf, "list_head", 2 * w, FIELDS({ "next", link }, { "prev", link, w }));
	uint32_t atomic = kit_struct(btf, NULL, w, FIELDS({ "counter", word }));
	uint32_t local = kit_struct(btf, NULL, w, FIELDS({ "a", atomic }));
	uint32_t page = kit_pointer(
		btf, kit_struct(btf, "buffer_page", 4 * w,
				FIELDS({ "list", list }, { "read", word, 2 * w }, { "page", word, 3 * w })));

	kit_struct(btf, "ring_buffer_per_cpu", 4 * w,
		   FIELDS({ "reader_page", page }, { "commit_page", page, w }, { "overrun", local, 2 * w },
			  { "last_overrun", word, 3 * w }));
}

/* Each page as "NUMBER ", with "-LOST" or "@CONSUMED" where that is not 0, and then the kind of any fault. */
static const char *pages_of(struct query *q, uint64_t buffer)
{
	struct trace_ring ring = { .buffer = value_number(q, buffer) };
	struct text text = { q->scratch };
	struct ring_page page;
	struct fault fault = CAPTURE_FAULT(q, {
		for (struct page_walk walk = walk_pages(q, &ring); older_page(q, &walk, &page);) {
			text_printf(&text, "%" PRIu64, page.data);
			if (page.lost_before || page.consumed)
				text_printf(&text, "%c%" PRIu64, page.consumed ? '@' : '-',
					    page.lost_before + page.consumed);
			text_add(&text, " ");
		}
	});

	text_add(&text, fault.kind ? fault_name(fault.kind) : "");
	return text_string(&text);
}

static void pages_are_walked_from_the_newest(struct query *q, struct kit *kit)
{
	uint64_t w = kit->word, buffer = kit_alloc(kit, 4 * w), pages[RING_PAGES + 1];

	declare_ring(kit);
	for (size_t i = 0; i <= RING_PAGES; i++) {
		pages[i] = kit_alloc(kit, 4 * w);
		kit_put_word(kit, pages[i] + 2 * w, 24);
		kit_put_word(kit, pages[i] + 3 * w, i);
	}
	for (size_t i = 0; i < RING_PAGES; i++) {
		kit_put_word(kit, pages[i], pages[(i + 1) % RING_PAGES]);
		kit_put_word(kit, pages[(i + 1) % RING_PAGES] + w, pages[i]);
	}
	kit_put_word(kit, buffer, pages[RING_PAGES]);
	kit_put_word(kit, buffer + w, pages[1]);
	kit_put_word(kit, buffer + 2 * w, 70);
	kit_put_word(kit, buffer + 3 * w, 20);
	assert_string_equal(pages_of(q, buffer), "1 0 3 2-50 4@24 ");
	kit_put_word(kit, pages[2], pages[3] | 1);
	assert_string_equal(pages_of(q, buffer), "1 0 3-50 4@24 ");
	kit_put_word(kit, pages[0] + w, pages[0]);
	assert_string_equal(pages_of(q, buffer), "1 0 4@24 corrupt");
	kit_put_word(kit, buffer + w, pages[RING_PAGES]);
	assert_string_equal(pages_of(q, buffer), "4@24 ");
	kit_put_word(kit, buffer + w, 0);
	assert_string_equal(pages_of(q, buffer), "null");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_EVERY_MACHINE(every_kind_of_event_is_read),
		ON_EVERY_MACHINE(a_bad_length_costs_the_rest_of_its_page),
		ON_EVERY_MACHINE(a_page_that_cannot_be_trusted_gives_nothing),
		ON_EVERY_MACHINE(a_field_must_lie_within_its_record),
		ON_EVERY_MACHINE(packed_numbers_print_as_with_printf),
		ON_EVERY_MACHINE(packed_pointers_print_as_in_the_kernel),
		ON_EVERY_MACHINE(arguments_follow_the_calling_convention),
		ON_EVERY_MACHINE(pages_are_walked_from_the_newest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
