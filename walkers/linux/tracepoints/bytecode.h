/* GDB's agent expressions: programs for a stack of 64-bit values. */
#pragma once

#include "core/base/arena.h"

#define MAX_STACK_DEPTH 64

enum opcode {
	OP_FLOAT = 0x01,
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE_SIGNED,
	OP_DIVIDE_UNSIGNED,
	OP_REMAINDER_SIGNED,
	OP_REMAINDER_UNSIGNED,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT_SIGNED,
	OP_SHIFT_RIGHT_UNSIGNED,
	OP_TRACE,
	OP_TRACE_QUICK,
	OP_NOT,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_COMPLEMENT,
	OP_EQUAL,
	OP_LESS_SIGNED,
	OP_LESS_UNSIGNED,
	OP_SIGN_EXTEND,
	OP_LOAD8,
	OP_LOAD16,
	OP_LOAD32,
	OP_LOAD64,
	OP_FIRST_FLOATING = 0x1b,
	OP_LAST_FLOATING = 0x1f,
	OP_IF_GOTO,
	OP_GOTO,
	OP_CONSTANT8,
	OP_CONSTANT16,
	OP_CONSTANT32,
	OP_CONSTANT64,
	OP_REGISTER,
	OP_END,
	OP_DUPLICATE,
	OP_POP,
	OP_ZERO_EXTEND,
	OP_SWAP,
	OP_GET_VARIABLE,
	OP_SET_VARIABLE,
	OP_TRACE_VARIABLE,
	OP_TRACE_STRING,
	OP_TRACE16,
	OP_PICK = 0x32,
	OP_ROTATE,
	OP_PRINTF,
};

struct operation {
	enum opcode opcode;
	uint64_t operand; /* a jump's is the index of an operation */
	unsigned takes, gives; /* values on the stack */
};

/* A verified one: it jumps only forwards, keeps within its stack, and ends. */
struct program {
	ARRAY(struct operation) operations;
	/* What it does that no record allows, such as "floating point". It then has no operations. */
	const char *unsupported;
};

/* Gives NULL, or what is malformed. A condition must leave a value. */
const char *program_decode(struct arena *arena, const uint8_t *code, size_t size, bool is_condition,
			   struct program *program);

/* Whether the result depends on nothing but the values that the operation takes and its operand. */
bool operation_is_arithmetic(const struct operation *operation);
/* `taken` starts with the deepest value. False on a division by zero. */
bool operation_compute(const struct operation *operation, const uint64_t *taken, uint64_t *result);
/* For one that only moves values: which of those taken is the `index`th that it gives. Else -1. */
int operation_moves(const struct operation *operation, unsigned index);

static inline unsigned load_size(enum opcode opcode)
{
	return 1U << (opcode - OP_LOAD8);
}
