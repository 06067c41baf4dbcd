/* Three threads under seccomp, of which two sleep. The arguments are an action and the number of
 * the call that gets it; or "ip" to kill for a clone from anywhere but main(); or
 * "main" to kill only the main thread for it; or "strict"; or "none" for no filter yet. It replies
 * "done" to each byte on stdin: c and w have all threads killed for clone and for wait4. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

#include "target.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, field))

/* Calls from the 256 bytes at `exempt` pass. */
static void confine(unsigned call, unsigned action, unsigned flags, uintptr_t exempt)
{
	struct sock_filter rules[] = {
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
		LOAD(instruction_pointer),
		BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, (uint32_t)exempt),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, exempt ? 256 : 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof rules / sizeof *rules, rules };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
}

static void confine_all(unsigned call, unsigned action)
{
	confine(call, action, SECCOMP_FILTER_FLAG_TSYNC, 0);
}

static void *doze(void *unused)
{
	for (;;)
		nanosleep(&(struct timespec){ 1000, 0 }, NULL);
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "none";
	pthread_t thread;

	control();
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, doze, NULL) == 0);
	if (argc > 2) {
		/* Neither the oldest nor the newest. */
		confine_all(SYS_mount, SECCOMP_RET_KILL_PROCESS);
		confine_all((unsigned)strtoul(argv[2], NULL, 10), (unsigned)strtoul(mode, NULL, 0));
		confine_all(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
	}
	if (strcmp(mode, "ip") == 0)
		confine(SYS_clone, SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC,
			(uintptr_t)main);
	if (strcmp(mode, "main") == 0) {
		confine_all(SYS_mount, SECCOMP_RET_KILL_PROCESS);
		confine(SYS_clone, SECCOMP_RET_KILL_PROCESS, 0, 0);
	}
	scrub();
	if (strcmp(mode, "strict") == 0)
		CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	CHECK(write(1, "ready\n", 6) == 6);
	while (read(0, &sink, 1) == 1) {
		if (sink == 'c' || sink == 'w')
			confine_all(sink == 'c' ? SYS_clone : SYS_wait4, SECCOMP_RET_KILL_PROCESS);
		CHECK(write(1, "done\n", 5) == 5);
	}
	_exit(0);
}
