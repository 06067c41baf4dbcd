/* A thread is stopped for good in pthread_create, just before the clone. The new TCB is in
 * use, and has the argument. */
#include "target.h"
#include <sys/syscall.h>

/* Of seccomp, since musl-gcc sees no header of the kernel's. */
enum {
	SET_MODE_FILTER = 1,
	NEW_LISTENER = 8,
	LOAD = 0x20,
	JUMP_IF_EQUAL = 0x15,
	RETURN = 0x06,
	NOTIFY = 0x7fc00000,
	ALLOW = 0x7fff0000,
	CLONE3 = 435
};

struct instruction {
	uint16_t operation;
	uint8_t if_true, if_false;
	uint32_t operand;
};

static _Atomic pid_t creator;

static void *never(void *argument)
{
	return argument;
}

static void *create(void *unused)
{
	struct instruction code[] = {
		{ LOAD, 0, 0, 0 }, /* the number of the call */
		{ JUMP_IF_EQUAL, 1, 0, SYS_clone },
		{ JUMP_IF_EQUAL, 0, 1, CLONE3 },
		{ RETURN, 0, 0, NOTIFY },
		{ RETURN, 0, 0, ALLOW },
	};
	struct {
		unsigned short length;
		struct instruction *code;
	} program = { sizeof code / sizeof *code, code };
	void *argument = live(72);
	pthread_t thread;

	SAY("handed 0x%lx\n", (uintptr_t)argument);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    syscall(SYS_seccomp, SET_MODE_FILTER, NEW_LISTENER, &program) < 0)
		_exit(puts("skip") < 0 || fflush(stdout) < 0);
	creator = gettid();
	pthread_create(&thread, NULL, never, argument);
	return unused;
}

int main(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, create, NULL) == 0);
	while (!creator)
		usleep(1000);
	await_state(creator, 'S');
	control();
	ready();
	return 0;
}
