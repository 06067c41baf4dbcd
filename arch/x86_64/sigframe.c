#include "arch/x86_64/sigframe.h"

#include <cpuid.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/x86_64/abi.h"
#include "arch/x86_64/frames.h"
#include "base/util.h"

enum {
	TRAP_FLAG = 0x100,
	XSAVE_ALIGNMENT = 64,
	XSAVE_LEAF = 0xd,
	SOFTWARE_AT = 464, /* ptrace puts XCR0 there, and a frame its struct _fpx_sw_bytes */
	IN_USE_AT = 512,
	TILE_DATA = 18,
	HAS_XSAVE_AND_STRICT_SS = 7 /* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */
};

/* The kernel's struct rt_sigframe. */
struct frame {
	uint64_t return_address;
	uint64_t flags;
	uint64_t link;
	stack_t alternate_stack;
	struct sigcontext context;
	uint64_t blocked;
	siginfo_t unused;
};

_Static_assert(2 * sizeof(struct frame) + 2 * (size_t)XSAVE_ALIGNMENT <=
		       RS_SIGFRAMES_MOST - RS_VECTORS_MOST,
	       "room for both frames");

/* Gives where the pattern ends, if this call has found it. */
static uint64_t find(uint64_t *stub, const char *pattern, size_t length, const uint8_t *code,
		     size_t size, uint64_t address)
{
	const uint8_t *at = *stub == 0 ? memmem(code, size, pattern, length) : NULL;

	if (!at)
		return 0;
	*stub = address + (uint64_t)(at - code);
	return *stub + length;
}

void rs_stubs_find(struct rs_stubs *stubs, const uint8_t *code, size_t size, uint64_t address)
{
	uint64_t end = find(&stubs->sigreturn, RS_SIGNAL_RETURN_CODE,
			    sizeof RS_SIGNAL_RETURN_CODE - 1, code, size, address);

	if (end == 0)
		end = find(&stubs->sigreturn, "\xb8\x0f\0\0\0\x0f\x05", 7, code, size, address);
	if (end != 0)
		stubs->sigreturn_call = end - RS_SYSCALL_SIZE;
	find(&stubs->call, "\x0f\x05\xc3", 3, code, size, address);
}

bool rs_can_enter_sigframe(const struct rs_context *registers)
{
	return registers->general.cs == RS_USER_CS && !(registers->general.eflags & TRAP_FLAG);
}

static bool gave(const struct rs_context *registers, int error)
{
	return rs_call_number(registers) >= 0 && rs_call_result(registers) == -error;
}

bool rs_needs_restart_block(const struct rs_context *registers)
{
	return gave(registers, ERESTART_RESTARTBLOCK);
}

/* rt_sigreturn restarts nothing, so the frame has to show the restart as done. */
static struct rs_context restarted(struct rs_context registers)
{
	if (rs_needs_restart_block(&registers)) {
		registers.general.rax = (uint64_t)-EINTR;
	} else if (gave(&registers, ERESTARTSYS) || gave(&registers, ERESTARTNOINTR) ||
		   gave(&registers, ERESTARTNOHAND)) {
		registers.general.rax = registers.general.orig_rax;
		registers.general.rip -= RS_SYSCALL_SIZE;
	}
	return registers;
}

static struct frame frame_of(struct user_regs_struct general, uint64_t blocked,
			     const struct rs_stubs *stubs)
{
#define SAME(name) .name = general.name
	return (struct frame){
		.return_address = stubs->sigreturn,
		.flags = HAS_XSAVE_AND_STRICT_SS,
		/* .assume.altstack-kept: ptrace cannot read the alternate stack, but rt_sigreturn
		 * ignores an invalid one and keeps the thread's. */
		.alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
		.context = { SAME(r8),
			     SAME(r9),
			     SAME(r10),
			     SAME(r11),
			     SAME(r12),
			     SAME(r13),
			     SAME(r14),
			     SAME(r15),
			     SAME(rdi),
			     SAME(rsi),
			     SAME(rbp),
			     SAME(rbx),
			     SAME(rdx),
			     SAME(rax),
			     SAME(rcx),
			     SAME(rsp),
			     SAME(rip),
			     SAME(eflags),
			     .cs = (uint16_t)general.cs,
			     .__pad0 = (uint16_t)general.ss },
		.blocked = blocked,
	};
#undef SAME
}

/* Without the right marks, the kernel would restore only x87 and SSE. */
static void put_xsave(uint8_t *area, const struct rs_thread_state *state)
{
	const uint32_t end_mark = FP_XSTATE_MAGIC2;
	struct _fpx_sw_bytes marks = { .magic1 = FP_XSTATE_MAGIC1,
				       .xstate_size = (uint32_t)state->vectors_size };
	uint32_t size, offset, unused[2];
	uint64_t in_use;

	memcpy(area, state->vectors, state->vectors_size);
	memcpy(&marks.xstate_bv, area + SOFTWARE_AT, sizeof marks.xstate_bv);
	memcpy(&in_use, area + IN_USE_AT, sizeof in_use);
	/* A thread's area has room for AMX's tiles only once it has used them, which ptrace does
	 * not tell. Some kernels seek the end mark by that size and not by ours, so both get one.
	 */
	if ((marks.xstate_bv & ~in_use) >> TILE_DATA & 1) {
		__cpuid_count(XSAVE_LEAF, TILE_DATA, size, offset, unused[0], unused[1]);
		marks.xstate_bv &= ~(UINT64_C(1) << TILE_DATA);
		marks.xstate_size = offset;
	}
	marks.extended_size = marks.xstate_size + sizeof end_mark;
	memcpy(area + SOFTWARE_AT, &marks, sizeof marks);
	memcpy(area + marks.xstate_size, &end_mark, sizeof end_mark);
	memcpy(area + state->vectors_size, &end_mark, sizeof end_mark);
}

void rs_sigframes_build(struct rs_sigframes *frames, const struct rs_thread_state *state,
			const struct rs_stubs *stubs)
{
	uint64_t top = rs_hot_end(rs_sp(&state->registers));
	uint64_t xsave_at = rs_align_down(top - state->vectors_size - RS_WORD, XSAVE_ALIGNMENT);
	struct frame back = frame_of(restarted(state->registers).general, state->blocked, stubs);
	struct frame out =
		frame_of(rs_registers_for_exit(state->registers, stubs).general, UINT64_MAX, stubs);
	uint8_t *bytes = (uint8_t *)frames->words;

	/* The thread's own frame is the lowest, so that a signal handler overwrites neither. */
	frames->exit_sp = xsave_at - sizeof out;
	frames->address = frames->back_sp = frames->exit_sp - sizeof back;
	frames->size = top - frames->address;
	back.context.__fpstate_word = xsave_at;
	memset(bytes, 0, frames->size);
	memcpy(bytes, &back, sizeof back);
	memcpy(bytes + sizeof back, &out, sizeof out);
	put_xsave(bytes + sizeof back + sizeof out, state);
}

struct rs_context rs_registers_for_call(struct rs_context registers, const struct rs_stubs *stubs,
					uint64_t sp, uint64_t number, const uint64_t arguments[4])
{
	registers.general.rip = stubs->call;
	registers.general.rsp = sp;
	registers.general.rax = number;
	registers.general.orig_rax = UINT64_MAX; /* in no system call, so that none is restarted */
	registers.general.rdi = arguments[0];
	registers.general.rsi = arguments[1];
	registers.general.rdx = arguments[2];
	registers.general.r10 = arguments[3];
	registers.general.r8 = registers.general.r9 = 0; /* a filter sees these too */
	return registers;
}

struct rs_context rs_registers_for_exit(struct rs_context registers, const struct rs_stubs *stubs)
{
	return rs_registers_for_call(registers, stubs, rs_hot_end(rs_sp(&registers)), SYS_exit,
				     (const uint64_t[4]){ 0 });
}

struct rs_context rs_registers_at_entry(struct rs_context given)
{
	given.general.rip += RS_SYSCALL_SIZE;
	given.general.orig_rax = given.general.rax;
	return given;
}

static struct seccomp_data filtered(const struct rs_context *registers, uint64_t number,
				    uint64_t next_instruction)
{
	struct seccomp_data call = { (int)number, AUDIT_ARCH_X86_64, next_instruction, { 0 } };

	for (size_t i = 0; i < RS_COUNT(call.args); i++)
		call.args[i] = rs_call_argument(registers, i);
	return call;
}

struct seccomp_data rs_filtered_call(const struct rs_context *given)
{
	return filtered(given, given->general.rax, given->general.rip + RS_SYSCALL_SIZE);
}

struct seccomp_data rs_filtered_sigreturn(const struct rs_context *given,
					  const struct rs_stubs *stubs)
{
	return filtered(given, SYS_rt_sigreturn, stubs->sigreturn_call + RS_SYSCALL_SIZE);
}

struct seccomp_data rs_filtered_restart(const struct rs_context *stopped)
{
	return filtered(stopped, SYS_restart_syscall, stopped->general.rip);
}

bool rs_registers_enter_call(const struct rs_context *now, const struct rs_context *given)
{
	return now->general.rip == given->general.rip + RS_SYSCALL_SIZE &&
	       now->general.orig_rax == given->general.rax &&
	       now->general.rdi == given->general.rdi && now->general.rsi == given->general.rsi &&
	       now->general.rdx == given->general.rdx && now->general.r10 == given->general.r10 &&
	       now->general.r8 == given->general.r8 && now->general.r9 == given->general.r9;
}
