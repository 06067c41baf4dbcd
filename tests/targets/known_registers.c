/* A thread holds known values in registers of every group. "words TID 0xBASE" says that word N of
 * vector register 3, and with AVX-512 of register 20, is BASE + 8 * N. r12 is 12, r13 is 13, k1 is
 * 0x55, st0 is 1.0, gs_base is BASE, and fs_base is as "fs_base" says. */
#include "target.h"
#include <asm/prctl.h>
#include <sys/syscall.h>

uintptr_t words[8];

static void *worker(void *arg)
{
	uintptr_t base = (uintptr_t)live(sizeof words);
	int width = __builtin_cpu_supports("avx512f") ? 512
		    : __builtin_cpu_supports("avx")   ? 256
						      : 128;

	for (size_t i = 0; i < 8; i++)
		words[i] = base + 8 * i;
	fact("words", (uintptr_t)gettid(), base);
	fact("width", (uintptr_t)width, 0);
	fact("fs_base", pthread_self(), 0);
	CHECK(pthread_setname_np(pthread_self(), "known") == 0);
	CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, base) == 0);
	scrub();
	__asm__ volatile("mov $12, %%r12; mov $13, %%r13; fld1; movups words(%%rip), %%xmm3\n"
			 "cmp $256, %0; jb 2f; vmovups words(%%rip), %%ymm3; je 2f\n"
			 "vmovups words(%%rip), %%zmm3; vmovups words(%%rip), %%zmm20\n"
			 "mov $0x55, %%eax; kmovw %%eax, %%k1\n"
			 "2:" PARK "fstp %%st(0)" ::"b"(width)
			 : SCRATCH, "r12", "r13");
	return arg;
}

int main(void)
{
	spawn(worker);
	ready();
	return verdict();
}
