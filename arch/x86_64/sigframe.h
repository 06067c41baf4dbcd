/* Signal frames of our own making, by which rt_sigreturn puts a thread into a given state. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/x86_64/context.h"

enum {
	RS_VECTORS_MOST = 12288, /* with AMX, an area has 11,008 bytes */
	RS_SIGFRAMES_MOST = RS_VECTORS_MOST + 1024
};

/* What a system call gives the kernel's signal code, and never the program. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND =
		514, /* restarts it unless a signal handler runs, which makes EINTR right */
	ERESTART_RESTARTBLOCK = 516
};

/* Addresses of instructions that the process has already. */
struct rs_stubs {
	uint64_t call;           /* syscall; ret */
	uint64_t sigreturn;      /* mov $15, %eax or %rax; syscall */
	uint64_t sigreturn_call; /* its second instruction */
};

/* Sets those of `stubs` that are still 0 and occur in `code`, which lies at `address`. */
void rs_stubs_find(struct rs_stubs *stubs, const uint8_t *code, size_t size, uint64_t address);

enum {
	RS_STUB_MOST = 9 /* bytes */
};

struct rs_thread_state {
	struct rs_context registers;
	uint64_t blocked;
	uint8_t vectors[RS_VECTORS_MOST]; /* all of NT_X86_XSTATE */
	size_t vectors_size;
};

/* What to write below a thread's red zone. A `ret` with either stack pointer enters a frame. */
struct rs_sigframes {
	uint64_t address;
	size_t size;
	uint64_t back_sp; /* to the thread's state */
	uint64_t exit_sp; /* to the system call exit, with all signals blocked */
	uint64_t words[RS_SIGFRAMES_MOST / 8];
};

void rs_sigframes_build(struct rs_sigframes *frames, const struct rs_thread_state *state,
			const struct rs_stubs *stubs);

/* False if the thread single-steps itself or runs 32-bit code. */
bool rs_can_enter_sigframe(const struct rs_context *registers);

/* Whether the thread is in a timed wait that only the kernel can resume. rt_sigreturn makes it
 * forget how, so the frame ends such a wait with EINTR. */
bool rs_needs_restart_block(const struct rs_context *registers);

/* Registers that run the system call `number` at the stub, and then return through `sp`. */
struct rs_context rs_registers_for_call(struct rs_context registers, const struct rs_stubs *stubs,
					uint64_t sp, uint64_t number, const uint64_t arguments[4]);

/* What a seccomp filter sees of the system call that such registers are about to make, and of the
 * rt_sigreturn that would follow it. */
struct seccomp_data rs_filtered_call(const struct rs_context *given);
struct seccomp_data rs_filtered_sigreturn(const struct rs_context *given,
					  const struct rs_stubs *stubs);

/* The same of the restart_syscall by which the kernel would resume a stopped thread's timed wait.
 */
struct seccomp_data rs_filtered_restart(const struct rs_context *stopped);

/* Such registers as they are at the entry of their call. */
struct rs_context rs_registers_at_entry(struct rs_context given);

/* Registers as the frame at `exit_sp` leaves them. */
struct rs_context rs_registers_for_exit(struct rs_context registers, const struct rs_stubs *stubs);

/* Whether a thread that was given such registers is now at the entry of just that call. */
bool rs_registers_enter_call(const struct rs_context *now, const struct rs_context *given);
