/* Leaks a block, leaves its address all over the dead stack and in the scratch registers, and exits
 * in the way that its argument names. What the callers of exit hold is live. */
#include "target.h"

static uintptr_t hidden_leak;

STEP void lose(void)
{
	hidden_leak = hide(leak(72));
}

/* In assembly, since no compiler would leave this much behind. */
void exit_at_once(void);
int litter(uintptr_t hidden);
void leave(void (*way_out)(int), const uintptr_t hidden_live[6], uintptr_t hidden_leak);
__asm__(".text\n"
	"exit_at_once: .cfi_startproc\n"
	"push $0; .cfi_adjust_cfa_offset 8; xor %edi, %edi; call _exit@PLT; .cfi_endproc\n"
	"litter: .cfi_startproc\n"
	"xor mask(%rip), %rdi; mov %rdi, %rax; lea -4096(%rsp), %rdi; mov $512, %ecx; rep stosq\n"
	".irp r,rcx,rdx,rsi,r8,r9,r10,r11,xmm0,xmm7,xmm15\nmovq %rax, %\\r\n.endr\n"
	"xor %eax, %eax; ret; .cfi_endproc\n"
	"leave: .cfi_startproc\n"
	"push %rdi; .cfi_adjust_cfa_offset 8\n"
	".irp r,rbx,rbp,r12,r13,r14,r15\n"
	"mov (%rsi), %\\r; xor mask(%rip), %\\r; add $8, %rsi\n.endr\n"
	"mov %rdx, %rdi; call litter; xor %edi, %edi; call *(%rsp); .cfi_endproc\n");

STEP void call(void (*way_out)(int))
{
	static uintptr_t in_registers[6];
	slot in_frame = live(104);

	for (int i = 0; i < 6; i++)
		in_registers[i] = hide(live(88));
	lose();
	leave(way_out, in_registers, hidden_leak);
	CHECK(!in_frame);
}

/* Its litter lies where the frames that call main will. */
__attribute__((constructor)) static void start(int argc, char **argv)
{
#ifdef __GLIBC__ /* which gives constructors the arguments */
	if (strcmp(argv[argc - 1], "constructor") == 0) {
		lose();
		litter(hidden_leak);
	}
#endif
	(void)argc;
	(void)argv;
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 1];

	if (strcmp(way, "handler") == 0)
		CHECK(atexit(exit_at_once) == 0);
	if (strcmp(way, "return") != 0 && strcmp(way, "constructor") != 0)
		call(strcmp(way, "_exit") == 0        ? _exit
		     : strcmp(way, "quick_exit") == 0 ? quick_exit
						      : exit);
	if (hidden_leak == 0)
		lose();
	return litter(hidden_leak);
}
