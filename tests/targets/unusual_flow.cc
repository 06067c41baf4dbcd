// Allocates while it throws, jumps, forks, executes, starts threads and runs under a seccomp filter
// that kills. It goes on until its input ends, and exits with 0 only if each of those always
// worked.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <thread>
#include <vector>

#define OWN_FRAME extern "C" __attribute__((noipa))
#define CHECK(ok) ((ok) ? (void)0 : (dprintf(2, "line %d: %s\n", __LINE__, #ok), _exit(1)))

static std::atomic<bool> done;
static std::atomic<int> running;
static volatile size_t too_much = size_t(1) << 60;
static thread_local jmp_buf *way_out;

OWN_FRAME void touch(void *block)
{
	CHECK(block);
	memset(block, 0, 24);
}

OWN_FRAME void churn()
{
	void *block = malloc(72);

	touch(block);
	free(block);
}

OWN_FRAME void lose()
{
	touch(malloc(72)); // the leak
	__asm__ volatile("");
}

static void on_failure()
{
	if (way_out)
		longjmp(*way_out, 1);
	throw std::runtime_error("thrown from within operator new");
}

// This and the next leave the allocator's entry without returning from it.
static void throw_through_new()
{
	try {
		touch(operator new(too_much));
		CHECK(false);
	} catch (const std::runtime_error &) {
		churn();
	}
}

static void jump_out_of_new()
{
	jmp_buf here;

	way_out = &here;
	if (setjmp(here) == 0) {
		touch(operator new(too_much));
		CHECK(false);
	}
	way_out = nullptr;
}

static void run_child(bool executes)
{
	int status;
	pid_t child = fork();

	CHECK(child >= 0);
	if (child == 0) {
		churn();
		if (executes)
			execl("/proc/self/exe", "unusual_flow", "child", nullptr);
		_exit(executes);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void start_threads()
{
	std::vector<std::thread> threads;

	for (int i = 0; i < 8; i++)
		threads.emplace_back(churn);
	for (std::thread &thread : threads)
		thread.join();
}

// Sleeping is all that this thread may then do, and a stop resumes that by restart_syscall.
static void run_confined()
{
	sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_nanosleep, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	sock_fprog program = { sizeof rules / sizeof *rules, rules };

	churn();
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	for (running++;; usleep(2000))
		churn();
}

static void repeat(void (*step)(), unsigned rest_us)
{
	for (running++; !done; usleep(rest_us))
		step();
}

int main(int argc, char **)
{
	std::vector<std::thread> threads;
	pollfd input = { STDIN_FILENO, POLLIN, 0 };

	churn();
	if (argc > 1)
		return 0;
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	std::set_new_handler(on_failure);
	threads.emplace_back(repeat, throw_through_new, 2000);
	threads.emplace_back(repeat, jump_out_of_new, 2000);
	threads.emplace_back(
		repeat, [] { run_child(false); }, 20000);
	threads.emplace_back(
		repeat, [] { run_child(true); }, 20000);
	threads.emplace_back(repeat, start_threads, 20000);
	for (int i = 0; i < 64; i++)
		threads.emplace_back(repeat, lose, 50000);
	std::thread(run_confined).detach();
	while (running <= (int)threads.size())
		usleep(1000);
	dprintf(STDOUT_FILENO, "ready\n");
	while (poll(&input, 1, -1) <= 0)
		;
	done = true;
	for (std::thread &thread : threads)
		thread.join();
	_exit(0);
}
