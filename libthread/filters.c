#include "libthread/filters.h"

#include <string.h>

struct machine {
	uint32_t a, x;
	uint32_t scratch[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, struct sock_filter step,
		 const struct seccomp_data *call, uint32_t *into)
{
	switch (step.code - BPF_CLASS(step.code)) {
	case BPF_ABS:
		if (step.k >= sizeof *call || step.k % sizeof *into != 0)
			return false;
		memcpy(into, (const char *)call + step.k, sizeof *into);
		return true;
	case BPF_MEM:
		*into = machine->scratch[step.k % BPF_MEMWORDS];
		return step.k < BPF_MEMWORDS;
	case BPF_LEN:
		*into = sizeof *call;
		return true;
	case BPF_IMM:
		*into = step.k;
		return true;
	default:
		return false;
	}
}

static bool compute(unsigned operation, uint32_t *a, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		*a += operand;
		return true;
	case BPF_SUB:
		*a -= operand;
		return true;
	case BPF_MUL:
		*a *= operand;
		return true;
	case BPF_DIV:
		*a = operand ? *a / operand : 0;
		return operand != 0;
	case BPF_AND:
		*a &= operand;
		return true;
	case BPF_OR:
		*a |= operand;
		return true;
	case BPF_XOR:
		*a ^= operand;
		return true;
	case BPF_LSH:
		*a <<= operand % 32;
		return true;
	case BPF_RSH:
		*a >>= operand % 32;
		return true;
	case BPF_NEG:
		*a = -*a;
		return true;
	default:
		return false;
	}
}

/* How many instructions to skip. */
static uint32_t jump(struct sock_filter step, uint32_t a, uint32_t operand)
{
	switch (BPF_OP(step.code)) {
	case BPF_JA:
		return step.k;
	case BPF_JEQ:
		return a == operand ? step.jt : step.jf;
	case BPF_JGT:
		return a > operand ? step.jt : step.jf;
	case BPF_JGE:
		return a >= operand ? step.jt : step.jf;
	case BPF_JSET:
		return a & operand ? step.jt : step.jf;
	default:
		return UINT32_MAX;
	}
}

static uint32_t run(const struct sock_filter *program, size_t length,
		    const struct seccomp_data *call)
{
	struct machine machine = { 0 };
	bool valid = true;

	for (uint64_t at = 0; valid && at < length; at++) {
		struct sock_filter step = program[at];
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;

		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
			valid = load(&machine, step, call, &machine.a);
			break;
		case BPF_LDX:
			valid = load(&machine, step, call, &machine.x);
			break;
		case BPF_ST:
		case BPF_STX:
			machine.scratch[step.k % BPF_MEMWORDS] =
				step.code == BPF_ST ? machine.a : machine.x;
			valid = step.k < BPF_MEMWORDS;
			break;
		case BPF_ALU:
			valid = compute(BPF_OP(step.code), &machine.a, operand);
			break;
		case BPF_JMP:
			at += jump(step, machine.a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
		default:
			if (BPF_MISCOP(step.code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	/* 0, which is what the kernel makes of a division by zero. */
	return SECCOMP_RET_KILL_THREAD;
}

uint32_t rs_filters_judge(const struct rs_filters *filters, const struct seccomp_data *call)
{
	uint32_t worst = SECCOMP_RET_ALLOW;

	for (size_t at = 0; at < filters->count;) {
		size_t length = filters->at[at++].k;

		if (length > filters->count - at)
			return SECCOMP_RET_KILL_PROCESS;
		uint32_t action = run(filters->at + at, length, call) & SECCOMP_RET_ACTION_FULL;

		if ((int32_t)action < (int32_t)worst)
			worst = action;
		at += length;
	}
	return worst;
}
