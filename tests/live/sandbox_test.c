/* What each of the daemon's processes cannot do. Every attempt also runs unconfined, where it must
 * succeed, and touches only what the test has made. */
#include "daemon/sandbox.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/util.h"
#include "tests/support/answer.h"
#include "tests/support/files.h"
#include "tests/support/served.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

enum {
	UNCONFINED = -1,
	NOBODY = 65534,
	EXIT_NOT_SET_UP = 200
};

/* The target is a fork of the test, so `word` has the same address there. */
static struct {
	pid_t target;
	long word;
	struct user_regs_struct registers;
	const char *memory_path;
	const char *new_path;
	struct sockaddr_un address;
	int listener;
	int unconnected;
} scene;

static long peek_registers(void)
{
	return ptrace(PTRACE_GETREGSET, scene.target, (void *)NT_PRSTATUS,
		      &(struct iovec){ &scene.registers, sizeof scene.registers });
}

static long seize(void)
{
	return ptrace(PTRACE_SEIZE, scene.target, NULL, NULL);
}

static long seize_to_kill(void)
{
	return ptrace(PTRACE_SEIZE, scene.target, NULL, (void *)PTRACE_O_EXITKILL);
}

static long poke_data(void)
{
	return ptrace(PTRACE_POKEDATA, scene.target, &scene.word, NULL);
}

static long poke_text(void)
{
	return ptrace(PTRACE_POKETEXT, scene.target, &scene.word, NULL);
}

static long poke_rip(void)
{
	return ptrace(PTRACE_POKEUSER, scene.target, (void *)offsetof(struct user, regs.rip),
		      (void *)(uintptr_t)scene.registers.rip);
}

static long set_registers(void)
{
	return ptrace(PTRACE_SETREGS, scene.target, NULL, &scene.registers);
}

static long set_register_set(void)
{
	return ptrace(PTRACE_SETREGSET, scene.target, (void *)NT_PRSTATUS,
		      &(struct iovec){ &scene.registers, sizeof scene.registers });
}

static long read_memory(void)
{
	struct iovec place = { &scene.word, sizeof scene.word };

	return process_vm_readv(scene.target, &place, 1, &place, 1, 0);
}

static long write_memory(void)
{
	struct iovec place = { &scene.word, sizeof scene.word };

	return process_vm_writev(scene.target, &place, 1, &place, 1, 0);
}

static long open_memory_to_write(void)
{
	return open(scene.memory_path, O_WRONLY);
}

static long open_memory_to_update(void)
{
	return open(scene.memory_path, O_RDWR);
}

static long open_to_read(void)
{
	return open("/dev/null", O_RDONLY);
}

static long create_file(void)
{
	return open(scene.new_path, O_RDONLY | O_CREAT, 0600);
}

static long stop_by_signal(void)
{
	return kill(scene.target, SIGSTOP);
}

static long connect_to_listener(void)
{
	return connect(scene.unconnected, (const struct sockaddr *)&scene.address,
		       sizeof scene.address);
}

static long accept_client(void)
{
	return accept4(scene.listener, NULL, NULL, 0) < 0 && errno != EAGAIN ? -1 : 0;
}

static long make_network_socket(void)
{
	return socket(AF_INET, SOCK_STREAM, 0);
}

static long execute(void)
{
	return execl("/bin/true", "true", NULL);
}

static long map_code(void)
{
	return (long)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static long start_process(void)
{
	return fork();
}

static long invite_tracers(void)
{
	return prctl(PR_SET_PTRACER, 0) < 0 && errno != EINVAL ? -1 : 0;
}

/* Without attributes these do nothing, and fail otherwise than a filter makes them. */
static long load_program(void)
{
	return syscall(SYS_bpf, BPF_PROG_LOAD, NULL, 1) < 0 && errno == EPERM ? -1 : 0;
}

static long open_event(void)
{
	return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno == EPERM ? -1 : 0;
}

static const struct attempt {
	const char *name;
	long (*make)(void);
	int last_allowed; /* role */
	bool in_a_stop;
} attempts[] = {
#define ATTEMPT(make, ...)               \
	{                                \
#make, make, __VA_ARGS__ \
	}
	ATTEMPT(accept_client, RS_SUPERVISOR, false),
	ATTEMPT(seize, RS_TRACER, false),
	ATTEMPT(peek_registers, RS_TRACER, true),
	ATTEMPT(read_memory, RS_TRACER, false),
	ATTEMPT(open_to_read, RS_TRACER, false),
	ATTEMPT(start_process, RS_TRACER, false),
	ATTEMPT(poke_data, UNCONFINED, true),
	ATTEMPT(poke_text, UNCONFINED, true),
	ATTEMPT(poke_rip, UNCONFINED, true),
	ATTEMPT(set_registers, UNCONFINED, true),
	ATTEMPT(set_register_set, UNCONFINED, true),
	ATTEMPT(load_program, UNCONFINED, false),
	ATTEMPT(open_event, UNCONFINED, false),
	ATTEMPT(write_memory, UNCONFINED, false),
	ATTEMPT(open_memory_to_write, UNCONFINED, false),
	ATTEMPT(open_memory_to_update, UNCONFINED, false),
	ATTEMPT(seize_to_kill, UNCONFINED, false),
	ATTEMPT(stop_by_signal, UNCONFINED, false),
	ATTEMPT(create_file, UNCONFINED, false),
	ATTEMPT(connect_to_listener, UNCONFINED, false),
	ATTEMPT(make_network_socket, UNCONFINED, false),
	ATTEMPT(execute, UNCONFINED, false),
	ATTEMPT(map_code, UNCONFINED, false),
	ATTEMPT(invite_tracers, UNCONFINED, false),
};

static bool stop_target(void)
{
	return seize() == 0 && ptrace(PTRACE_INTERRUPT, scene.target, NULL, NULL) == 0 &&
	       waitpid(scene.target, NULL, __WALL) == scene.target && peek_registers() == 0;
}

static bool open_sockets(void)
{
	scene.unconnected = socket(AF_UNIX, SOCK_STREAM, 0);
	scene.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	return bind(scene.listener, (const struct sockaddr *)&scene.address,
		    sizeof scene.address) == 0 &&
	       listen(scene.listener, 1) == 0;
}

/* Gives errno, or 0. The privileges stay, so that nothing but the filters can refuse. */
static int attempt_as(const struct attempt *attempt, int role, unsigned allowances)
{
	const char *folder = temporary_folder();
	struct rs_error err;

	scene.target = process_fork()->pid;
	while (scene.target == 0)
		pause();
	scene.memory_path = format("/proc/%d/mem", scene.target);
	scene.new_path = format("%s/new", folder);
	scene.address.sun_family = AF_UNIX;
	memcpy(scene.address.sun_path, format("%s/socket", folder),
	       strlen(folder) + sizeof "/socket");
	struct process *process = process_fork();

	if (process->pid != 0)
		return process_finish(process);
	if (!open_sockets() || (attempt->in_a_stop && !stop_target()))
		_exit(EXIT_NOT_SET_UP);
	for (int layer = RS_SUPERVISOR; layer <= role; layer++)
		if (rs_sandbox_filter_calls((enum rs_role)layer, allowances, &err) < 0)
			_exit(EXIT_NOT_SET_UP);
	_exit(attempt->make() == -1 ? errno : 0);
}

static void only_the_roles_that_need_a_call_have_it(void **state)
{
	const struct attempt *attempt = *state;
	unsigned needs =
		attempt->make == poke_data || attempt->make == set_registers   ? RS_ALLOW_FORK
		: attempt->make == load_program || attempt->make == open_event ? RS_ALLOW_BLAME
									       : 0;

	for (int role = UNCONFINED; role <= RS_ANALYSER; role++)
		for (unsigned allowances = 0;
		     allowances <= (RS_ALLOW_PRIVATE | RS_ALLOW_FORK | RS_ALLOW_BLAME);
		     allowances++) {
			int last = allowances & needs ? RS_TRACER : attempt->last_allowed;

			assert_int_equal(attempt_as(attempt, role, allowances),
					 role <= last ? 0 : EPERM);
		}
}

static void a_running_daemon_is_confined(void **state)
{
	/* KILL, SETGID, SETUID, DAC_READ_SEARCH, SYS_PTRACE, SYS_NICE, CHECKPOINT_RESTORE */
	const uint64_t documented = 0x100008800e4;

	(void)state;
	require_root();
	struct served served = served_start("");
	struct target *target = target_start("waits");

	scan_with(served_connect(&served), target->pid);
	pid_t tracer = newest_child(served.supervisor->pid);
	pid_t analyser = newest_child(tracer);
	const pid_t processes[] = { served.supervisor->pid, tracer, analyser };
	uint64_t filters = status_number(getpid(), "Seccomp_filters", 10);

	for (size_t i = 0; i < RS_COUNT(processes); i++) {
		assert_int_equal(status_number(processes[i], "Seccomp_filters", 10), ++filters);
		assert_int_equal(status_number(processes[i], "NoNewPrivs", 10), 1);
		assert_int_equal(status_number(processes[i], "CapAmb", 16), 0);
		assert_int_equal(status_number(processes[i], "CapPrm", 16),
				 processes[i] == analyser
					 ? 0
					 : documented & status_number(getpid(), "CapPrm", 16));
	}
	const char *status = read_file(format("/proc/%d/status", analyser));
	const char *held = descriptors_of(analyser);

	/* Four user ids and four group ids. */
	assert_int_equal(occurrences(status, format("id:\t%d\t%d\t%d\t%d\n", NOBODY, NOBODY, NOBODY,
						    NOBODY)),
			 2);
	assert_int_equal(status_number(analyser, "Groups", 10), 0);
	assert_contains(descriptors_of(tracer), format("/proc/%d/mem", target->pid));
	assert_null(strstr(held, "/proc/"));
	assert_null(strstr(held, "pidfd"));
	assert_int_equal(occurrences(held, "socket:"), 3);
#ifndef __SANITIZE_ADDRESS__
	assert_null(strstr(held, served.folder)); /* the log */
#endif
}

int main(void)
{
	struct CMUnitTest tests[1 + RS_COUNT(attempts)] = { live_test(
		a_running_daemon_is_confined) };

	for (size_t i = 0; i < RS_COUNT(attempts); i++)
		tests[1 + i] = (struct CMUnitTest)live_test_with(
			attempts[i].name, only_the_roles_that_need_a_call_have_it, &attempts[i]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
