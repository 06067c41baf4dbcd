/* A target that prints "step" after an instruction, and reads how many to run before the next. */
#pragma once

#include "target.h"

static void pause_after_instruction(int signal)
{
	static unsigned left = 1;

	(void)signal;
	if (--left > 0)
		return;
	if (write(1, "step\n", 5) != 5 || read(0, &left, sizeof left) != sizeof left)
		_exit(0);
}

INLINE void ready_to_step(void)
{
	signal(SIGTRAP, pause_after_instruction);
	scrub();
	SAY("ready\n");
	__asm__ volatile("pushf; orq $0x100, (%%rsp); popf" ::: "cc", "memory");
}
