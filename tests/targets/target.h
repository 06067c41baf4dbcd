/* Shared by the target cases: small programs whose right answer is known.
 *
 * A case prints facts on stdout, one a line, then waits until stdin (a pipe) closes and
 * exits 0 only if it was unharmed:
 *   live 0xADDR SIZE   a malloc block that must not be reported as leaked
 *   leak 0xADDR SIZE   a malloc block that must be, directly or indirectly
 *   root TID 0xVALUE   a block address among that thread's register or stack roots
 *   decoy TID 0xVALUE  a block address that must not be among them
 *   ready              all facts are printed and every thread is in position
 *   skip               instead of all this, if the machine lacks a feature
 * SIZE is the size requested. Every leak is declared; any other finding is false.
 *
 * With fact(), a case may print further ones for its own test.
 *
 * To keep the facts true, handle leaked or register-only addresses inside a STEP function
 * and nowhere else. Its caller then wipes the traces with scrub(), park() or ready(). */
#pragma once
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#if defined __GLIBC__ && __GLIBC_MINOR__ < 30
#include <sys/syscall.h>
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#define STEP static __attribute__((noinline, unused))
#define INLINE static inline __attribute__((always_inline))
#define CHECK(ok) ((ok) ? (void)0 : (dprintf(2, "line %d: %s\n", __LINE__, #ok), _exit(1)))

/* Lets a tool of the same user attach where Yama restricts tracing. */
__attribute__((constructor)) static void allow_tracing(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

typedef void *volatile slot; /* a pointer that really is stored in memory */

/* Not static, because assembly names them. */
const uintptr_t mask = 0x5a5a5a5a5a5a5a5a;
_Atomic int parked, harmed;
char sink;

/* WAIT reads stdin to its end without touching the stack; PARK first reports in position. */
#define WAIT                                                                             \
	"1: xor %%eax, %%eax; xor %%edi, %%edi; lea sink(%%rip), %%rsi; mov $1, %%edx\n" \
	"syscall; test %%rax, %%rax; jg 1b; lock or %%eax, harmed(%%rip)\n"
#define PARK "lock incl parked(%%rip)\n" WAIT
#define SCRATCH                                                                                  \
	"rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory", "xmm0",     \
		"xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
		"xmm11", "xmm12", "xmm13", "xmm14", "xmm15"

/* Zeroes 32 KiB of dead stack and every register that a call need not preserve. */
STEP void scrub(void)
{
	if (__builtin_cpu_supports("avx512f"))
		__asm__ volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
				 "vpxord %%zmm\\n, %%zmm\\n, %%zmm\\n\n.endr" ::
					 : SCRATCH);
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroall" ::: SCRATCH);
	__asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
			 "pxor %%xmm\\n, %%xmm\\n\n.endr\n"
			 "sub $32768, %%rsp; mov %%rsp, %%rdi; mov $4096, %%ecx\n"
			 "xor %%eax, %%eax; rep stosq; add $32768, %%rsp\n"
			 ".irp r,rdx,rsi,rdi,r8,r9,r10,r11\nxor %%\\r, %%\\r\n.endr" ::
				 : SCRATCH);
}

/* Formats on the stack, so that printing leaves the heap as the case arranged it. */
#define SAY(...)                                                    \
	do {                                                        \
		char line[64];                                      \
		int len = snprintf(line, sizeof line, __VA_ARGS__); \
		CHECK(write(1, line, (size_t)len) == len);          \
	} while (0)

STEP void *declare(const char *fact, void *block, size_t size)
{
	CHECK(block);
	SAY("%s 0x%lx %zu\n", fact, (uintptr_t)block, size);
	return block;
}
STEP void *live(size_t size)
{
	return declare("live", calloc(1, size), size);
}

/* An int that is stored over half of a stale pointer leaves an address just above a multiple of
 * 4 GiB, which would hide a leak that lay there. Such a block is kept, and another must be made.
 * The allocator may have rounded its size up. */
STEP int set_aside(void *block, size_t size)
{
	static slot aside[16] __attribute__((used));
	static _Atomic int count;
	CHECK(block);
	if (((uintptr_t)block - 1) >> 32 == ((uintptr_t)block + size + size / 4) >> 32)
		return 0;
	CHECK(count < 16);
	aside[count++] = block;
	return 1;
}
STEP void *leak(size_t size)
{
	void *block;
	while (set_aside(block = calloc(1, size), size))
		;
	return declare("leak", block, size);
}
STEP void *root(void *block)
{
	SAY("root %d 0x%lx\n", gettid(), (uintptr_t)block);
	return block;
}
STEP void fact(const char *kind, uintptr_t first, uintptr_t second)
{
	SAY("%s 0x%lx 0x%lx\n", kind, first, second);
}
STEP void *decoy(void *block)
{
	fact("decoy", (uintptr_t)gettid(), (uintptr_t)block);
	return block;
}
STEP uintptr_t hide(void *block)
{
	return (uintptr_t)block ^ mask;
}

/* One plain leak and one plain live block, so that no case passes by reporting nothing. */
STEP void control(void)
{
	static slot kept[8] __attribute__((used));
	static _Atomic int count;
	leak(112);
	kept[count++] = live(112);
}

STEP void skip_unless(int possible)
{
	if (!possible)
		_exit(write(1, "skip\n", 5) != 5);
}

STEP void *map(size_t size, int prot, int flags)
{
	void *at = mmap(NULL, size, prot, flags | MAP_ANONYMOUS, -1, 0);
	CHECK(at != MAP_FAILED);
	return at;
}

/* Returns once the kernel shows thread `tid` in `state`: S, D, T or Z. */
STEP void await_state(pid_t tid, char state)
{
	for (;; usleep(1000)) {
		char path[32], stat[128] = "";
		snprintf(path, sizeof path, "/proc/%d/stat", tid);
		int fd = open(path, O_RDONLY);
		CHECK(read(fd, stat, sizeof stat - 1) > 0 && close(fd) == 0);
		if (strrchr(stat, ')')[2] == state)
			return;
	}
}

static pthread_t threads[8];
static int spawned;

/* Starts a thread and returns when it is in position, having added one to `parked`. */
STEP void spawn(void *(*body)(void *))
{
	CHECK(pthread_create(&threads[spawned++], NULL, body, NULL) == 0);
	while (parked < spawned)
		usleep(1000);
}

/* These are inlined because a frame of their own could trap what a STEP left behind. */
INLINE void park(void)
{
	scrub();
	__asm__ volatile(PARK ::: SCRATCH);
}
INLINE void ready(void)
{
	scrub();
	CHECK(write(1, "ready\n", 6) == 6);
	__asm__ volatile(WAIT ::: SCRATCH);
}

/* The exit status, once the spawned threads have finished their own checks. */
STEP int verdict(void)
{
	while (spawned)
		CHECK(pthread_join(threads[--spawned], NULL) == 0);
	return harmed != 0;
}
