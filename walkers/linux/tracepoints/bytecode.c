#include "walkers/linux/tracepoints/bytecode.h"

#include "core/base/bytes.h"
#include "core/base/map.h"

#define UNREACHED (-1)

static const struct shape {
	uint8_t operand_size, takes, gives;
	bool arithmetic;
} shapes[] = {
	[OP_ADD... OP_SHIFT_RIGHT_UNSIGNED] = { 0, 2, 1, true },
	[OP_TRACE] = { 0, 2, 0 },
	[OP_TRACE_QUICK] = { 1, 1, 1 },
	[OP_NOT] = { 0, 1, 1, true },
	[OP_AND... OP_XOR] = { 0, 2, 1, true },
	[OP_COMPLEMENT] = { 0, 1, 1, true },
	[OP_EQUAL... OP_LESS_UNSIGNED] = { 0, 2, 1, true },
	[OP_SIGN_EXTEND] = { 1, 1, 1, true },
	[OP_LOAD8... OP_LOAD64] = { 0, 1, 1 },
	[OP_IF_GOTO] = { 2, 1, 0 },
	[OP_GOTO] = { 2, 0, 0 },
	[OP_CONSTANT8] = { 1, 0, 1, true },
	[OP_CONSTANT16] = { 2, 0, 1, true },
	[OP_CONSTANT32] = { 4, 0, 1, true },
	[OP_CONSTANT64] = { 8, 0, 1, true },
	[OP_REGISTER] = { 2, 0, 1 },
	[OP_DUPLICATE] = { 0, 1, 2 },
	[OP_POP] = { 0, 1, 0 },
	[OP_ZERO_EXTEND] = { 1, 1, 1, true },
	[OP_SWAP] = { 0, 2, 2 },
	[OP_GET_VARIABLE] = { 2, 0, 1 },
	[OP_SET_VARIABLE] = { 2, 1, 1 },
	[OP_TRACE_VARIABLE] = { 2, 0, 0 },
	[OP_TRACE_STRING] = { 0, 2, 0 },
	[OP_TRACE16] = { 2, 1, 1 },
	[OP_PICK] = { 1, 1, 2 }, /* and as many more of each as its operand says */
	[OP_ROTATE] = { 0, 3, 3 },
};

static bool is_jump(const struct operation *operation)
{
	return operation->opcode == OP_GOTO || operation->opcode == OP_IF_GOTO;
}

static const char *unsupported_opcode(uint8_t opcode)
{
	if (opcode == OP_FLOAT || (opcode >= OP_FIRST_FLOATING && opcode <= OP_LAST_FLOATING))
		return "floating point";
	return opcode == OP_PRINTF ? "printf" : NULL;
}

static bool is_opcode(uint8_t opcode)
{
	return opcode == OP_END ||
	       (opcode < COUNT_OF(shapes) && (shapes[opcode].operand_size || shapes[opcode].takes));
}

/* `starts` gets the index of the operation at each offset. */
static const char *split(struct arena *arena, const uint8_t *code, size_t size, struct program *program,
			 struct map *starts)
{
	for (size_t at = 0; at < size;) {
		uint8_t opcode = code[at];

		program->unsupported = unsupported_opcode(opcode);
		if (program->unsupported)
			return NULL;
		if (!is_opcode(opcode))
			return arena_printf(arena, "0x%02x is no opcode", opcode);

		struct shape shape = shapes[opcode];

		map_insert(arena, starts, at++)->number = program->operations.count;
		if (shape.operand_size > size - at)
			return "an operand is cut short";

		uint64_t operand = decode(code + at, shape.operand_size, true);
		unsigned deeper = opcode == OP_PICK ? (unsigned)operand : 0;

		if (opcode == OP_SIGN_EXTEND && !operand)
			return "a sign is extended from no bits";
		PUSH(arena, &program->operations,
		     (struct operation){ opcode, operand, shape.takes + deeper, shape.gives + deeper });
		at += shape.operand_size;
	}
	return NULL;
}

static const char *resolve_jumps(struct program *program, const struct map *starts)
{
	FOR_EACH_IN(operation, program->operations) {
		if (!is_jump(operation))
			continue;

		const struct map_entry *target = map_find(starts, operation->operand);

		if (!target)
			return "a jump does not lead to an operation";
		operation->operand = target->number;
		if (program->operations.items + target->number <= operation)
			program->unsupported = "a loop";
	}
	return NULL;
}

static bool arrive(int *depths, size_t index, int depth)
{
	if (depths[index] == UNREACHED)
		depths[index] = depth;
	return depths[index] == depth;
}

/* Jumps go forwards, so one pass sees every way into an operation before the operation itself. */
static const char *check_stack(struct arena *arena, const struct program *program, bool is_condition)
{
	size_t count = program->operations.count;
	int *depths = NEW_ARRAY(arena, int, count + 1);

	for (size_t i = 1; i <= count; i++)
		depths[i] = UNREACHED;
	for (size_t i = 0; i < count; i++) {
		const struct operation *operation = &program->operations.items[i];
		int after = depths[i] - (int)operation->takes + (int)operation->gives;
		bool goes_on = operation->opcode != OP_END && operation->opcode != OP_GOTO;

		if (depths[i] == UNREACHED)
			continue;
		if (depths[i] < (int)operation->takes)
			return "the stack underflows";
		if (after > MAX_STACK_DEPTH)
			return "the stack overflows";
		if (operation->opcode == OP_END && is_condition && !after)
			return "a condition leaves no value";
		if ((is_jump(operation) && !arrive(depths, operation->operand, after)) ||
		    (goes_on && !arrive(depths, i + 1, after)))
			return "two paths meet with stacks of different depths";
	}
	return depths[count] == UNREACHED ? NULL : "it has no end";
}

const char *program_decode(struct arena *arena, const uint8_t *code, size_t size, bool is_condition,
			   struct program *program)
{
	struct map starts = { 0 };

	*program = (struct program){ 0 };

	const char *malformed = split(arena, code, size, program, &starts);

	if (!malformed && !program->unsupported)
		malformed = resolve_jumps(program, &starts);
	if (!malformed && !program->unsupported)
		return check_stack(arena, program, is_condition);
	program->operations.count = 0;
	return malformed;
}

bool operation_is_arithmetic(const struct operation *operation)
{
	return shapes[operation->opcode].arithmetic;
}

static uint64_t divide(enum opcode opcode, uint64_t a, uint64_t b)
{
	/* The smallest number divided by -1 would trap. */
	bool negates = (int64_t)b == -1;

	switch (opcode) {
	case OP_DIVIDE_SIGNED:
		return negates ? -a : (uint64_t)((int64_t)a / (int64_t)b);
	case OP_REMAINDER_SIGNED:
		return negates ? 0 : (uint64_t)((int64_t)a % (int64_t)b);
	case OP_DIVIDE_UNSIGNED:
		return a / b;
	default:
		return a % b;
	}
}

static uint64_t compute(const struct operation *operation, uint64_t a, uint64_t b)
{
	switch (operation->opcode) {
	case OP_ADD:
		return a + b;
	case OP_SUBTRACT:
		return a - b;
	case OP_MULTIPLY:
		return a * b;
	case OP_SHIFT_LEFT:
		return b < 64 ? a << b : 0;
	case OP_SHIFT_RIGHT_SIGNED:
		return (uint64_t)((int64_t)a >> MIN(b, 63));
	case OP_SHIFT_RIGHT_UNSIGNED:
		return b < 64 ? a >> b : 0;
	case OP_NOT:
		return !a;
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_COMPLEMENT:
		return ~a;
	case OP_EQUAL:
		return a == b;
	case OP_LESS_SIGNED:
		return (int64_t)a < (int64_t)b;
	case OP_LESS_UNSIGNED:
		return a < b;
	case OP_SIGN_EXTEND:
		return sign_extend(a, (unsigned)MIN(operation->operand, 64));
	case OP_ZERO_EXTEND:
		return a & low_bits((unsigned)operation->operand);
	default:
		return operation->operand;
	}
}

bool operation_compute(const struct operation *operation, const uint64_t *taken, uint64_t *result)
{
	uint64_t a = operation->takes > 0 ? taken[0] : 0, b = operation->takes > 1 ? taken[1] : 0;
	bool divides = operation->opcode >= OP_DIVIDE_SIGNED && operation->opcode <= OP_REMAINDER_UNSIGNED;

	if (divides && !b)
		return false;
	*result = divides ? divide(operation->opcode, a, b) : compute(operation, a, b);
	return true;
}

int operation_moves(const struct operation *operation, unsigned index)
{
	switch (operation->opcode) {
	case OP_DUPLICATE:
	case OP_PICK:
	case OP_SET_VARIABLE:
	case OP_TRACE_QUICK:
	case OP_TRACE16:
		return (int)(index % operation->takes);
	case OP_SWAP:
	case OP_ROTATE:
		/* The top value goes beneath the others. */
		return (int)((index + operation->takes - 1) % operation->takes);
	default:
		return -1;
	}
}
