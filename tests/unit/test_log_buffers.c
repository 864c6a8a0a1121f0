/* The kernel's log in both of its forms, written as printk writes them, with no types but VMCOREINFO's. */
#include "tests/kit/kit.h"
#include "walkers/linux/log/log.h"

#define COUNT_BITS 3
#define COUNT ((uint64_t)1 << COUNT_BITS)
#define SIZE_BITS 8
#define TEXT_SIZE ((uint64_t)1 << SIZE_BITS)
#define INFO_SIZE 88
#define FINALIZED 2
#define RESERVED 0
#define FACILITY 3

/* The members lie where a 64-bit kernel has them, whatever the word size. */
static const char ring_layout[] = "OFFSET(printk_ringbuffer.desc_ring)=0\n"
				  "OFFSET(printk_ringbuffer.text_data_ring)=48\n"
				  "OFFSET(prb_desc_ring.count_bits)=0\n"
				  "OFFSET(prb_desc_ring.descs)=8\n"
				  "OFFSET(prb_desc_ring.infos)=16\n"
				  "OFFSET(prb_desc_ring.head_id)=24\n"
				  "OFFSET(prb_desc_ring.tail_id)=32\n"
				  "SIZE(prb_desc)=24\n"
				  "OFFSET(prb_desc.state_var)=0\n"
				  "OFFSET(prb_desc.text_blk_lpos)=8\n"
				  "OFFSET(prb_data_blk_lpos.begin)=0\n"
				  "OFFSET(prb_data_blk_lpos.next)=8\n"
				  "SIZE(printk_info)=88\n"
				  "OFFSET(printk_info.seq)=0\n"
				  "OFFSET(printk_info.ts_nsec)=8\n"
				  "OFFSET(printk_info.text_len)=16\n"
				  "OFFSET(printk_info.caller_id)=20\n"
				  "OFFSET(prb_data_ring.size_bits)=0\n"
				  "OFFSET(prb_data_ring.data)=8\n";

struct ring {
	struct kit *kit;
	uint64_t header, descriptors, infos, text;
	uint64_t sequence, position;
};

/* A kernel starts its ids and positions just short of overflow. */
static uint64_t id_of(const struct ring *ring, uint64_t sequence)
{
	return (sequence - COUNT) & low_bits(8 * ring->kit->word - 2);
}

static struct ring new_ring(struct kit *kit)
{
	struct ring ring = { kit, kit_alloc(kit, 80), kit_alloc(kit, 24 * COUNT),
			     kit_alloc(kit, INFO_SIZE * COUNT), .position = -TEXT_SIZE };
	uint64_t pointer = kit_alloc(kit, 8);

	ring.text = kit_alloc_pages(kit, 1);
	kit_put_word(kit, pointer, ring.header);
	kit_put(kit, ring.header, 4, COUNT_BITS);
	kit_put_word(kit, ring.header + 8, ring.descriptors);
	kit_put_word(kit, ring.header + 16, ring.infos);
	kit_put_word(kit, ring.header + 32, id_of(&ring, 0));
	kit_put(kit, ring.header + 48, 4, SIZE_BITS);
	kit_put_word(kit, ring.header + 56, ring.text);
	kit->image.vmcoreinfo =
		arena_printf(kit_arena(), "SYMBOL(prb)=%" PRIx64 "\n%s", pointer, ring_layout);
	return ring;
}

/* Five bits of flags, which are all set here, come before three of level. */
static uint8_t flags_and_level(const struct kit *kit, uint64_t level)
{
	return (uint8_t)(kit->big_endian ? 0xf8 | level : level << 5 | 0x1f);
}

static void store_text(struct ring *ring, uint64_t descriptor, const char *text)
{
	struct kit *kit = ring->kit;
	uint64_t size = ROUND_UP(kit->word + strlen(text), kit->word), start = ring->position % TEXT_SIZE;

	kit_put_word(kit, descriptor + 8, *text ? ring->position : 3);
	if (*text) {
		kit_put_word(kit, ring->text + start, id_of(ring, ring->sequence));
		if (start + size > TEXT_SIZE) {
			ring->position += TEXT_SIZE - start;
			start = 0;
			kit_put_word(kit, ring->text, id_of(ring, ring->sequence));
		}
		kit_write(kit, ring->text + start + kit->word, text, strlen(text));
		ring->position += size;
	}
	kit_put_word(kit, descriptor + 16, *text ? ring->position : 3);
}

/* Keeps the last `kept` records. */
static void print(struct ring *ring, const char *text, uint64_t state, uint64_t kept)
{
	struct kit *kit = ring->kit;
	uint64_t sequence = ring->sequence, descriptor = ring->descriptors + sequence % COUNT * 24;
	uint64_t info = ring->infos + sequence % COUNT * INFO_SIZE;

	kit_put_word(kit, descriptor, state << (8 * kit->word - 2) | id_of(ring, sequence));
	store_text(ring, descriptor, text);
	kit_put(kit, info, 8, sequence);
	kit_put(kit, info + 8, 8, GIB * sequence);
	kit_put(kit, info + 16, 2, strlen(text));
	kit_put(kit, info + 18, 1, FACILITY);
	kit_put(kit, info + 19, 1, flags_and_level(kit, sequence % 8));
	kit_put_word(kit, ring->header + 24, id_of(ring, sequence));
	kit_put_word(kit, ring->header + 32, id_of(ring, sequence + 1 - MIN(kept, sequence + 1)));
	ring->sequence++;
}

static const char *message(uint64_t number)
{
	return arena_printf(kit_arena(), "message %" PRIu64 " %.*s", number, (int)(number * 7 % 23),
			    "abcdefghijklmnopqrstuvw");
}

static void assert_messages(const struct log *log, uint64_t first, uint64_t end)
{
	assert_int_equal(log->records.count, end - first);
	for (uint64_t number = first; number < end; number++) {
		const struct log_record *record = &log->records.items[number - first];

		assert_string_equal(record->text, message(number));
		assert_true(record->time == GIB * number && record->level == number % 8);
		assert_int_equal(record->facility, FACILITY);
	}
}

/* Sixty records go round the text many times, and end it at every alignment. */
static void the_ring_is_read_wherever_it_wraps(struct query *q, struct kit *kit)
{
	const uint64_t kept = 4;
	struct ring ring = new_ring(kit);

	for (uint64_t number = 0; number < 60; number++) {
		struct log log = { 0 };

		print(&ring, message(number), FINALIZED, kept);
		assert_fault(CAPTURE_FAULT(q, read_ring_buffer(q, &log)), FAULT_NONE);
		assert_messages(&log, number + 1 - MIN(kept, number + 1), number + 1);
		assert_int_equal(log.records.items[log.records.count - 1].sequence, number);
	}
}

static void an_empty_line_counts_and_an_unfinished_one_does_not(struct query *q, struct kit *kit)
{
	struct ring ring = new_ring(kit);

	print(&ring, "", FINALIZED, COUNT);
	print(&ring, "half written", RESERVED, COUNT);
	print(&ring, "last", FINALIZED, COUNT);

	const struct log *log = kernel_log(q);

	assert_fault(log->fault, FAULT_NONE);
	assert_int_equal(log->records.count, 2);
	assert_string_equal(log->records.items[0].text, "");
	assert_string_equal(log->records.items[1].text, "last");
}

static void damage_to_the_ring_is_reported(struct query *q, struct kit *kit)
{
	struct ring ring = new_ring(kit);
	struct log overwritten = { 0 }, lost = { 0 }, absurd = { 0 };

	print(&ring, "first", FINALIZED, COUNT);
	print(&ring, "second", FINALIZED, COUNT);
	kit_put_word(kit, ring.text, 12345);
	read_ring_buffer(q, &overwritten);
	assert_fault(overwritten.records.items[0].fault, FAULT_CORRUPT);
	assert_string_equal(overwritten.records.items[1].text, "second");

	kit_lose(kit, ring.text, FAULT_TRUNCATED);
	read_ring_buffer(q, &lost);
	assert_null(lost.records.items[1].text);
	assert_fault(lost.records.items[1].fault, FAULT_TRUNCATED);

	kit_put(kit, ring.header, 4, 60);
	assert_fault(CAPTURE_FAULT(q, read_ring_buffer(q, &absurd)), FAULT_CORRUPT);
}

#define HEADER_SIZE 16

struct records {
	struct kit *kit;
	uint64_t start, first_index, next_index, next;
};

static uint64_t new_variable(struct kit *kit, const char *name, size_t size, uint64_t number)
{
	uint64_t address = kit_alloc(kit, size);

	kit_symbol(kit, name, 'd', address);
	kit_put(kit, address, size, number);
	return address;
}

static struct records new_records(struct kit *kit)
{
	struct records records = { kit, kit_alloc(kit, TEXT_SIZE) };

	new_variable(kit, "log_buf", kit->word, records.start);
	new_variable(kit, "log_buf_len", 4, TEXT_SIZE);
	records.first_index = new_variable(kit, "log_first_idx", 4, 0);
	records.next_index = new_variable(kit, "log_next_idx", 4, 0);
	kit->image.vmcoreinfo =
		"SIZE(printk_log)=16\nOFFSET(printk_log.ts_nsec)=0\nOFFSET(printk_log.len)=8\n"
		"OFFSET(printk_log.text_len)=10\n";
	return records;
}

/* Gives the record's index. Room is always left for the empty header that marks a wrap. */
static uint64_t store_record(struct records *records, uint64_t number)
{
	struct kit *kit = records->kit;
	const char *text = message(number);
	uint64_t size = ROUND_UP(HEADER_SIZE + strlen(text), 8);

	if (records->next + size + HEADER_SIZE > TEXT_SIZE) {
		kit_write(kit, records->start + records->next, (uint8_t[HEADER_SIZE]){ 0 }, HEADER_SIZE);
		records->next = 0;
	}
	uint64_t record = records->start + records->next;

	kit_put(kit, record, 8, GIB * number);
	kit_put(kit, record + 8, 2, size);
	kit_put(kit, record + 10, 2, strlen(text));
	kit_put(kit, record + 14, 1, FACILITY);
	kit_put(kit, record + 15, 1, flags_and_level(kit, number % 8));
	kit_write(kit, record + HEADER_SIZE, text, strlen(text));
	kit_put(kit, records->next_index, 4, records->next += size);
	return record - records->start;
}

static void the_old_buffer_is_read_wherever_it_wraps(struct query *q, struct kit *kit)
{
	struct records records = new_records(kit);
	uint64_t indices[40];

	for (uint64_t number = 0; number < COUNT_OF(indices); number++) {
		uint64_t first = number - MIN(number, 2);
		struct log log = { 0 };

		indices[number] = store_record(&records, number);
		kit_put(kit, records.first_index, 4, indices[first]);
		assert_fault(CAPTURE_FAULT(q, read_record_buffer(q, &log)), FAULT_NONE);
		assert_messages(&log, first, number + 1);
	}
}

static void a_bad_length_ends_the_old_buffer(struct query *q, struct kit *kit)
{
	struct records records = new_records(kit);

	store_record(&records, 0);
	kit_put(kit, records.start + store_record(&records, 1) + 8, 2, 0);
	assert_fault(kernel_log(q)->fault, FAULT_CORRUPT);
	assert_messages(kernel_log(q), 0, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_EVERY_MACHINE(the_ring_is_read_wherever_it_wraps),
		ON_EVERY_MACHINE(an_empty_line_counts_and_an_unfinished_one_does_not),
		ON_EVERY_MACHINE(damage_to_the_ring_is_reported),
		ON_EVERY_MACHINE(the_old_buffer_is_read_wherever_it_wraps),
		ON_EVERY_MACHINE(a_bad_length_ends_the_old_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
