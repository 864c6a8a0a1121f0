/*
 * Tracepoint packets and agent expressions. A model of a kprobe stands in for the kernel: it reads the text
 * that would go to kprobe_events, and leaves rubbish where a load fails, as the kernel does.
 */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/bytes.h"
#include "tests/kit/kit.h"
#include "walkers/linux/tracepoints/server.h"
#include "walkers/linux/tracepoints/tracepoints.h"

#define AT "ffffffff81000000"
#define RDI "260005"
#define RSI "260004"
#define END "27"
#define RESULT "0009" /* a variable's number */

struct rig {
	struct query *q;
	struct tracepoint_server *server;
	uint64_t di, si;
};

static struct rig open_rig(struct query *q)
{
	return (struct rig){ q, tracepoint_extension.open(q, q->lasting) };
}

/* NULL if the packet is left to the server. */
static const char *PRINTF_LIKE(2) ask(struct rig *rig, const char *format, ...)
{
	struct text reply = { rig->q->lasting };
	va_list arguments;

	va_start(arguments, format);
	const char *data = arena_vprintf(rig->q->lasting, format, arguments);

	va_end(arguments);
	return tracepoint_extension.answer(rig->q, rig->server,
					   &(struct gdb_packet){ data, data + strlen(data) }, &reply)
		       ? text_string(&reply)
		       : NULL;
}

#define TELL(rig, ...) assert_string_equal(ask(rig, __VA_ARGS__), "OK")

static const char *hex(struct rig *rig, const char *text)
{
	struct text digits = { rig->q->lasting };

	gdb_add_bytes(&digits, text, strlen(text));
	return text_string(&digits);
}

static const char *program(struct rig *rig, const char *code)
{
	return arena_printf(rig->q->lasting, "X%zx,%s", strlen(code) / 2, code);
}

/* A new run with one tracepoint. */
static void define(struct rig *rig, const char *condition, const char *actions)
{
	TELL(rig, "QTinit");
	TELL(rig, "QTDP:1:" AT ":E:0:0%s%s-", condition ? ":" : "", condition ? program(rig, condition) : "");
	TELL(rig, "QTDP:-1:" AT ":%s", actions);
	TELL(rig, "QTDV:9:0:0:%s", hex(rig, "result"));
}

static void make_plans(struct query *q, void *experiment)
{
	experiment_plan(q, experiment);
}

/* What tstart does before it needs a kernel. Gives the refusal, or NULL. */
static const char *try_start(struct rig *rig)
{
	struct outcome outcome = { 0 };

	rig->server->experiment.cpu_count = 2;
	rig->server->start_time = 1;
	query_try(rig->q, &outcome, make_plans, &rig->server->experiment);
	return outcome.error;
}

static void start(struct rig *rig)
{
	assert_string_equal(try_start(rig) ?: "", "");
}

static bool model_word(struct rig *rig, const char *text, uint64_t *word);

static bool model_address(struct rig *rig, const char *text, uint64_t *address)
{
	char *rest;
	uint64_t offset = strtoull(text + (*text == '@'), &rest, 0);

	*address = 0;
	if (*text != '@' && !model_word(rig, rest + 1, address))
		return false;
	*address += offset;
	return true;
}

static bool model_word(struct rig *rig, const char *text, uint64_t *word)
{
	if (*text != '%')
		return model_address(rig, text, word) &&
		       !space_read_word(require_memory(rig->q), *word, word).kind;
	*word = starts_with(text, "%di") ? rig->di : starts_with(text, "%si") ? rig->si : 0x77;
	return true;
}

static struct fetched model_fetch(struct rig *rig, const char *text)
{
	struct space *memory = require_memory(rig->q);
	const char *type = strchr(text, ':') + 1, *string;
	uint64_t number;
	char *rest;

	if (equal(type, "string"))
		return model_address(rig, text, &number) &&
				       !space_read_string(memory, number, 4096, rig->q->lasting, &string).kind
			       ? (struct fetched){ (const uint8_t *)string, strlen(string) + 1 }
			       : (struct fetched){ 0 };

	size_t size = strtoul(type + 1, &rest, 10) / 8;

	size *= *rest == '[' ? strtoul(rest + 1, NULL, 10) : 1;

	uint8_t *bytes = arena_alloc(rig->q->lasting, size, 1);

	if (*text == '%' && model_word(rig, text, &number))
		encode(bytes, size, rig->q->target->machine.big_endian, number);
	else if (!model_address(rig, text, &number) || space_read(memory, number, bytes, size).kind)
		memset(bytes, 0xa5, size);
	return (struct fetched){ bytes, size };
}

static void hit(struct rig *rig, size_t location, uint64_t cpu)
{
	struct tracepoint *tracepoint = rig->server->experiment.tracepoints.items[location];
	struct fetched values[128];

	for (size_t i = 0; i < tracepoint->plan.fetches.count; i++)
		values[i] = model_fetch(rig, tracepoint->plan.fetches.items[i].text);
	experiment_evaluate(&rig->server->experiment, &(struct hit){ tracepoint, cpu, 0x1234, 0x42, values });
}

static const char *value_of(struct rig *rig, const char *code)
{
	define(rig, NULL, program(rig, arena_printf(rig->q->lasting, "%s2d" RESULT END, code)));
	start(rig);
	hit(rig, 0, 1);
	return ask(rig, "qTV:9");
}

static const char *losses(struct rig *rig)
{
	return describe_losses(rig->q->lasting, rig->server);
}

#define MINUS_7 "22f91608"
#define SMALLEST "258000000000000000"

static void operations_compute_what_gdbs_manual_says(struct query *q, struct kit *kit)
{
	static const char *const cases[][2] = {
		{ "2207220202", "V9" },
		{ "2207220203", "V5" },
		{ "2207220204", "Ve" },
		{ MINUS_7 "220205", "Vfffffffffffffffd" },
		{ MINUS_7 "220206", "V7ffffffffffffffc" },
		{ MINUS_7 "220207", "Vffffffffffffffff" },
		{ MINUS_7 "220208", "V1" },
		{ SMALLEST "22ff160805", "V8000000000000000" },
		{ SMALLEST "22ff160807", "V0" },
		{ "2207220409", "V70" },
		{ "2207224009", "V0" },
		{ MINUS_7 "22010a", "Vfffffffffffffffc" },
		{ MINUS_7 "22ff0a", "Vffffffffffffffff" },
		{ MINUS_7 "223c0b", "Vf" },
		{ "22070e", "V0" },
		{ "2206220c0f", "V4" },
		{ "2206220c10", "Ve" },
		{ "2206220c11", "Va" },
		{ "220012", "Vffffffffffffffff" },
		{ "2207220713", "V1" },
		{ MINUS_7 "220214", "V1" },
		{ MINUS_7 "220215", "V0" },
		{ MINUS_7 "2a0c", "Vff9" },
		{ "231234", "V1234" },
		{ "2487654321", "V87654321" },
		{ "22072802", "Ve" },
		{ "2207220229", "V7" },
		{ "220222072b03", "V5" },
		{ "2201220222033202", "V1" },
		{ "22012202220333", "V2" }, /* 1 2 3 becomes 3 1 2 */
		{ "220122022203332929", "V3" },
		{ "220120000a220521000c2206", "V6" },
		{ "220020000a220521000c2206", "V5" },
		{ "2c0001", "V1" }, /* $cpu_id */
		{ "2c0002", "V2" }, /* $cpu_number */
		{ "2c0003", "V1234" }, /* $clock */
		{ "2c0004", "V42" }, /* $current_task_pid */
		{ "260010", "V" AT }, /* $rip */
	};
	struct rig rig = open_rig(q);

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(value_of(&rig, cases[i][0]), cases[i][1]);
	assert_string_equal(value_of(&rig, "2207220005"), "V0");
	assert_holds(losses(&rig),
		     "1 hits could not be evaluated, first at tracepoint 1, where it divided by zero");
}

static void malformed_bytecode_is_an_error(struct query *q, struct kit *kit)
{
	static const char *const cases[][2] = {
		{ "", "no end" },
		{ "2201", "no end" },
		{ "00" END, "0x00 is no opcode" },
		{ "31" END, "0x31 is no opcode" },
		{ "ff" END, "0xff is no opcode" },
		{ "250102", "cut short" },
		{ "220102" END, "underflows" },
		{ "220132ff" END, "underflows" },
		{ "22011600" END, "no bits" },
		{ "2100042201" END, "does not lead to an operation" },
		{ "21ffff" END, "does not lead to an operation" },
		{ "22012000072201" END, "different depths" },
	};
	struct rig rig = open_rig(q);
	struct text deep = { q->lasting };

	TELL(&rig, "QTDP:1:" AT ":E:0:0-");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_holds(ask(&rig, "QTDP:-1:" AT ":R01%s", program(&rig, cases[i][0])), cases[i][1]);
		assert_holds(ask(&rig, "QTDP:2:" AT ":E:0:0:%s", program(&rig, cases[i][0])), cases[i][1]);
	}
	for (int i = 0; i <= MAX_STACK_DEPTH; i++)
		text_add(&deep, "2201");
	text_add(&deep, END);
	assert_holds(ask(&rig, "QTDP:-1:" AT ":%s", program(&rig, deep.data)), "overflows");
	assert_holds(ask(&rig, "QTDP:2:" AT ":E:0:0:X1," END), "leaves no value");
	assert_int_equal(rig.server->experiment.tracepoints.count, 1);
	assert_int_equal(rig.server->experiment.tracepoints.items[0]->actions.count, 0);
}

static void malformed_packets_are_errors(struct query *q, struct kit *kit)
{
	/* clang-format off */
	static const char *const packets[] = {
		"QTinit:1", "QTDP", "QTDP:", "QTDP:2", "QTDP:2:10", "QTDP:2:10:Q:0:0", "QTDP:2:10:E:0",
		"QTDP:0:10:E:0:0", "QTDP:8000:10:E:0:0", "QTDP:2:10000000000000000:E:0:0", "QTDP:2:10:E:0:0:Y",
		"QTDP:2:10:E:0:0:F", "QTDP:2:10:E:0:0:F:S", "QTDP:2:10:E:0:0--", "QTDP:2:10:E:0:0:X9,2201",
		"QTDP:1:10:E:0:0", "QTDP:-7:10:R01", "QTDP:-1:11:R01", "QTDP:-1:10:R", "QTDP:-1:10:M", "QTDP:-1:10:M1,2",
		"QTDP:-1:10:M100000000,0,8", "QTDP:-1:10:Z", "QTDP:-1:10:X", "QTDP:-1:10:X1,2", "QTDP:-1:10:X1,2727",
		"QTDP:-1:10:Xffffffffffffffff,27", "QTDPsrc", "QTDPsrc:7:10:at:0:1:41", "QTDPsrc:1:10:odd:0:1:41",
		"QTDPsrc:1:10:at:0:1:4", "QTDV", "QTDV:5:0:0", "QTDV:5:0:0:", "QTDV:5:0:0:4", "QTDV:5:0:0:0a",
		"QTDV:10000:0:0:41", "QTro:1", "QTro:1,2x", "QTDisconnected", "QTDisconnected:1", "QTBuffer",
		"QTBuffer:size:", "QTBuffer:size:ffffffffffff", "QTBuffer:circular:x", "QTNotes", "QTNotes:odd:41;",
		"QTNotes:user:4;", "QTStart:1", "QTStop:1", "QTFrame", "QTFrame:", "QTFrame:1x", "QTFrame:pc:",
		"QTFrame:tdp:z", "QTFrame:range:1", "QTFrame:outside:1:", "qTStatus:1", "qTP", "qTP:1", "qTV", "qTV:z",
		"qTfV:1", "qTsP:1", "qTBuffer:0", "qTBuffer:0,0", "qXfer:traceframe-info:read",
		"qXfer:traceframe-info:read::0,100",
	};
	/* clang-format on */
	struct rig rig = open_rig(q);

	TELL(&rig, "QTDP:1:10:E:0:0-");
	for (size_t i = 0; i < COUNT_OF(packets); i++)
		if (!starts_with(ask(&rig, "%s", packets[i]) ?: "", "E."))
			fail_msg("%s was not refused", packets[i]);
	assert_string_equal(ask(&rig, "qTfP"), "T1:10:E:0:0");
	assert_string_equal(ask(&rig, "qTsP"), "l");
	assert_null(ask(&rig, "qTMinFTPILen"));
	assert_null(ask(&rig, "m10,1"));
	assert_holds(ask(&rig, "QTStart"), "E.tracepoints need a running kernel");
}

static void what_no_kprobe_can_do_is_refused_by_name(struct query *q, struct kit *kit)
{
	static const char *const cases[][2] = {
		{ RDI RSI "021a" END, "two run-time values" },
		{ RDI "2208041a" END, "arithmetic on a run-time value" },
		{ RDI "191a" END, "an integer in memory" },
		{ "2c" RESULT "1a" END, "a trace state variable" },
		{ RDI RSI "0c" END, "the size of what is collected" },
		{ RDI "2340000c" END, "16384 bytes" },
		{ RDI "250000000100000000021a" END, "offset 0x100000000" },
		{ RDI "1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a" END, "chain of pointers is too long" },
		{ "22101a" END, "0x10" },
		{ "260028" END, "register $xmm0" },
		{ "26ffff" END, "no register 65535" },
		{ "22011e" END, "floating point" },
		{ "220034000000" END, "printf" },
		{ "210000" END, "a loop" },
		{ "2c0063" END, "variable 99 is not defined" },
		{ "22012d0001" END, "$cpu_id cannot be assigned" },
	};
	struct rig rig = open_rig(q);
	struct text many = { q->lasting };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		define(&rig, NULL, program(&rig, cases[i][0]));
		assert_holds(try_start(&rig), cases[i][1]);
	}
	define(&rig, NULL, "SR01");
	assert_holds(try_start(&rig), "tracepoint 1 at 0x" AT ": while-stepping is not supported");
	define(&rig, NULL, "R010000000000");
	assert_holds(try_start(&rig), "register $xmm0");
	define(&rig, NULL, "M5,0,ffffffffffffffff");
	assert_holds(try_start(&rig), "a kprobe's record holds");
	for (int i = 0; i < 130; i++)
		text_printf(&many, "M5,%x,1", 2 * i);
	define(&rig, NULL, many.data);
	assert_holds(try_start(&rig), "more than the 128 values");
	TELL(&rig, "QTinit");
	TELL(&rig, "QTDP:1:" AT ":E:0:0:F5");
	assert_holds(try_start(&rig), "fast tracepoint");
}

static const char *frame_memory(struct rig *rig, uint64_t address, size_t size)
{
	return ask(rig, "m%" PRIx64 ",%zx", address, size);
}

/* As GDB compiles `collect/s f->dentry->name`. */
#define NAME_OF_FILE       \
	RDI "2a40"         \
	    "2210020d081a" \
	    "2228020d081a" \
	    "2300c82f" END

static void pointers_are_followed_as_they_were_at_the_hit(struct query *q, struct kit *kit)
{
	uint64_t dentry = kit_alloc(kit, 64), name = kit_string(kit, "passwd");
	struct rig rig = open_rig(q);

	rig.di = kit_alloc(kit, 64);
	kit_put_word(kit, rig.di + 0x10, dentry);
	kit_put_word(kit, dentry + 0x28, name);
	define(&rig, NULL, program(&rig, NAME_OF_FILE));
	start(&rig);
	assert_holds(plan_arguments(q->lasting, &rig.server->experiment.tracepoints.items[0]->plan),
		     "=+0(+40(+16(%di))):string");
	hit(&rig, 0, 0);
	kit_write(kit, name, "shadow", 6);
	kit_put_word(kit, rig.di + 0x10, 0);
	hit(&rig, 0, 0);

	assert_string_equal(ask(&rig, "QTFrame:0"), "F0T1");
	assert_string_equal(frame_memory(&rig, name, 100), "70617373776400");
	assert_string_equal(frame_memory(&rig, rig.di, 8), GDB_UNREADABLE);
	assert_holds(ask(&rig, "qXfer:traceframe-info:read::0,1000"),
		     arena_printf(q->lasting, "<memory start=\"0x%" PRIx64 "\" length=\"7\"/>", name));

	assert_string_equal(ask(&rig, "QTFrame:1"), "F1T1");
	assert_string_equal(frame_memory(&rig, rig.di + 0x10, 8), "0000000000000000");
	assert_string_equal(frame_memory(&rig, 0x28, 8), GDB_UNREADABLE);
	assert_string_equal(losses(&rig), "");
}

static void a_failed_load_is_never_a_value(struct query *q, struct kit *kit)
{
	uint64_t pages = kit_alloc_pages(kit, 2);
	struct rig rig = open_rig(q);

	kit_lose(kit, pages + KIT_PAGE, FAULT_UNMAPPED);
	kit_put(kit, pages + KIT_PAGE - 8, 4, 0x11223344);
	define(&rig, RDI "19" END, "M5,0,4M5,8,4");
	start(&rig);
	hit(&rig, 0, 0);
	assert_string_equal(ask(&rig, "QTFrame:0"), "F-1");
	assert_holds(losses(&rig), "could not read 0x0");

	rig.di = pages + KIT_PAGE - 8;
	hit(&rig, 0, 0);
	assert_string_equal(ask(&rig, "QTFrame:0"), "F0T1");
	assert_string_equal(frame_memory(&rig, rig.di, 4), "44332211");
	assert_string_equal(frame_memory(&rig, rig.di + 8, 4), GDB_UNREADABLE);
}

static void both_sides_of_a_branch_are_fetched(struct query *q, struct kit *kit)
{
	/* *($rdi->flag ? $rdi : $rsi)->count */
	const char *code = RDI "1720000d" RSI "210010" RDI "22080218";
	struct rig rig = open_rig(q);

	rig.di = kit_alloc(kit, 16);
	rig.si = kit_alloc(kit, 16);
	kit_put(kit, rig.di + 8, 2, 0xd1);
	kit_put(kit, rig.si + 8, 2, 0x51);
	assert_string_equal(value_of(&rig, code), "V51");
	kit_put(kit, rig.di, 1, 1);
	assert_string_equal(value_of(&rig, code), "Vd1");
}

static void a_large_global_is_collected_whole(struct query *q, struct kit *kit)
{
	struct rig rig = open_rig(q);
	char text[1100 + 1] = "";

	for (size_t i = 0; i < sizeof(text) - 1; i++)
		text[i] = (char)('a' + i % 23);

	uint64_t address = kit_string(kit, text);

	define(&rig, NULL, arena_printf(q->lasting, "M-1,%" PRIx64 ",%zx", address, strlen(text)));
	start(&rig);
	hit(&rig, 0, 0);
	assert_string_equal(ask(&rig, "QTFrame:0"), "F0T1");
	assert_string_equal(frame_memory(&rig, address, 2000), hex(&rig, text));
}

static void an_action_on_a_series_reaches_the_cpu_that_was_hit(struct query *q, struct kit *kit)
{
	struct rig rig = open_rig(q);

	/* teval $per_cpu_count1 = $per_cpu_count0 + 1, then collect $per_cpu_count0 */
	define(&rig, NULL, program(&rig, "2c00052201022d00062e0005" END));
	TELL(&rig, "QTDV:6:100:0:%s", hex(&rig, "per_cpu_count1"));
	TELL(&rig, "QTDV:5:0:0:%s", hex(&rig, "per_cpu_count2"));
	assert_holds(try_start(&rig), "define $per_cpu_count0 with tvariable");
	TELL(&rig, "QTDV:5:0:0:%s", hex(&rig, "per_cpu_count0"));
	TELL(&rig, "QTDV:7:0:0:%s", hex(&rig, "per_cpu_other1"));
	start(&rig);
	for (int i = 0; i < 5; i++)
		hit(&rig, 0, i % 2);
	assert_string_equal(ask(&rig, "qTV:5"), "V3");
	assert_string_equal(ask(&rig, "qTV:6"), "V102");
	assert_string_equal(ask(&rig, "qTV:7"), "V0");
	assert_string_equal(ask(&rig, "QTFrame:1"), "F1T1");
	assert_string_equal(ask(&rig, "qTV:6"), "V101");
	assert_string_equal(ask(&rig, "qTV:5"), "U");
	hit(&rig, 0, 9);
	assert_holds(losses(&rig), "no variable for CPU 9");
}

static void frames_are_found_in_every_way(struct query *q, struct kit *kit)
{
	static const char *const steps[][2] = {
		{ "tdp:2", "F1T2" },	       { "tdp:2", "F3T2" },	 { "tdp:2", "F-1" },
		{ "ffffffff", "OK" },	       { "pc:300", "F3T2" },	 { "0", "F0T1" },
		{ "range:100:1ff", "F2T1" },   { "4", "F-1" },		 { "-1", "OK" },
		{ "outside:100:200", "F3T2" }, { "range:0:fff", "F-1" },
	};
	struct rig rig = open_rig(q);

	TELL(&rig, "QTDP:1:100:E:0:0");
	TELL(&rig, "QTDP:2:200:E:0:2");
	TELL(&rig, "QTDP:2:300:E:0:2-");
	TELL(&rig, "QTDP:-2:300:R20");
	start(&rig);
	rig.di = 0x1122334455667788;
	for (const char *location = "0102"; *location; location++) {
		assert_holds(ask(&rig, "qTStatus"), ";tnotrun:0;");
		hit(&rig, (size_t)(*location - '0'), 0);
	}
	assert_holds(ask(&rig, "qTStatus"), "T0;tpasscount:2;tframes:4;");
	assert_string_equal(ask(&rig, "qTP:1:100"), "V2:c");
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		assert_string_equal(ask(&rig, "QTFrame:%s", steps[i][0]), steps[i][1]);
	assert_string_equal(ask(&rig, "p5"), "8877665544332211");
	assert_string_equal(ask(&rig, "p10"), "0003000000000000");
	assert_string_equal(ask(&rig, "QTFrame:0"), "F0T1");
	assert_string_equal(ask(&rig, "p5"), "xxxxxxxxxxxxxxxx");
	assert_string_equal(ask(&rig, "p10"), "0001000000000000");
	assert_holds(ask(&rig, "pfff"), "E.");
	assert_string_equal(ask(&rig, "qTBuffer:0,c"), "010000000000020000000000");
	assert_string_equal(ask(&rig, "qTBuffer:1000,c"), "l");
}

static void definitions_go_back_as_a_trace_file_needs_them(struct query *q, struct kit *kit)
{
	struct rig rig = open_rig(q);

	TELL(&rig, "QTDP:1:100:E:0:7:X3,220127-");
	TELL(&rig, "QTDP:-1:100:R20");
	TELL(&rig, "QTDPsrc:1:100:cond:0:3:%s", hex(&rig, "a/s"));
	TELL(&rig, "QTDPsrc:1:100:cmd:0:10:%s", hex(&rig, "collect/s80 name"));
	assert_string_equal(ask(&rig, "qTfP"), "T1:100:E:0:7:X3,220127");
	assert_string_equal(ask(&rig, "qTsP"), "A1:100:R20");
	assert_string_equal(ask(&rig, "qTsP"), "Z1:100:cond:0:3:612f73");
	assert_string_equal(ask(&rig, "qTsP"),
			    arena_printf(q->lasting, "Z1:100:cmd:0:c:%s", hex(&rig, "collect name")));
	assert_string_equal(ask(&rig, "qTsP"), "l");
}

/* Whatever is accepted must plan and run without harm, which the sanitizers watch. */
static void random_bytecode_is_refused_or_runs(struct query *q, struct kit *kit)
{
	struct rig rig = open_rig(q);
	unsigned seed = 1, ran = 0, refused = 0;

	rig.di = kit_alloc(kit, 64);
	kit_put_word(kit, rig.di, rig.di);
	for (int i = 0; i < 20000; i++) {
		struct text code = { q->lasting };

		text_add(&code, RDI "2208" RDI);
		for (int count = rand_r(&seed) % 6; count >= 0; count--)
			text_printf(&code, rand_r(&seed) % 4 ? "%02x" : "00%02x", rand_r(&seed) % 0x35);
		text_add(&code, END);
		define(&rig, NULL, "");
		if (*ask(&rig, "QTDP:-1:" AT ":%s", program(&rig, code.data)) == 'E' || try_start(&rig)) {
			refused++;
			continue;
		}
		hit(&rig, 0, 0);
		assert_string_equal(ask(&rig, "QTFrame:0"), "F0T1");
		ran++;
	}
	assert_true(ran > 1000 && refused > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_X86_64(operations_compute_what_gdbs_manual_says),
		ON_X86_64(malformed_bytecode_is_an_error),
		ON_X86_64(malformed_packets_are_errors),
		ON_X86_64(what_no_kprobe_can_do_is_refused_by_name),
		ON_X86_64(pointers_are_followed_as_they_were_at_the_hit),
		ON_X86_64(a_failed_load_is_never_a_value),
		ON_X86_64(both_sides_of_a_branch_are_fetched),
		ON_X86_64(a_large_global_is_collected_whole),
		ON_X86_64(an_action_on_a_series_reaches_the_cpu_that_was_hit),
		ON_X86_64(frames_are_found_in_every_way),
		ON_X86_64(definitions_go_back_as_a_trace_file_needs_them),
		ON_X86_64(random_bytecode_is_refused_or_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
