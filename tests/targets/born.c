/* Loses blocks in the circumstances that its argument names, and exits. With PLUGIN it is a library
 * whose function of that name loses one. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "own_frame.h"

OWN_FRAME static void drop(void *block)
{
	memset(block, 0, 1);
}

/* Never a tail call. */
#define LOSE(size) (drop(calloc(1, size)), drop(&(char){ 0 }))

#ifdef PLUGIN
void PLUGIN(void)
{
	LOSE(100);
}
#else
OWN_FRAME static void *in_thread(void *unused)
{
	LOSE(100);
	return unused;
}

OWN_FRAME static void in_handler(int signal)
{
	(void)signal;
	LOSE(100);
}

OWN_FRAME static void realigned(size_t size)
{
	_Alignas(64) char aligned[64];

	drop(aligned);
	drop(alloca(size));
	LOSE(100);
}

__attribute__((always_inline)) static inline void inlined(void)
{
	LOSE(100); /* the inlined line */
}

/* NOLINTNEXTLINE(misc-no-recursion) */
OWN_FRAME static void recurse(int depth)
{
	if (depth > 0)
		recurse(depth - 1);
	else
		LOSE(100);
	drop(&depth);
}

OWN_FRAME static void not_resized(void)
{
	void *volatile block = calloc(1, 100);

	if (realloc(block, (size_t)1 << 62))
		abort();
	block = NULL;
}

/* Its call frame information says that its frame ends 1 GiB further up. */
void misdescribed(void);
__asm__(".text\n.type misdescribed, @function\nmisdescribed:\n.cfi_startproc\n"
	"push %rax\n.cfi_def_cfa_offset 0x40000000\n"
	"mov $1, %edi\nmov $100, %esi\ncall calloc@PLT\nxor %eax, %eax\npop %rcx\nret\n"
	".cfi_endproc\n.size misdescribed, . - misdescribed");

OWN_FRAME static void in_many_places(void)
{
	static char signal_stack[65536];
	struct sigaction action = { .sa_handler = in_handler, .sa_flags = SA_ONSTACK };
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof signal_stack }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	realigned(24);
	inlined();
	recurse(100);
	not_resized();
	misdescribed();
}

static void *churn(void *unused)
{
	for (;;) {
		void *block = malloc(40);

		drop(block);
		free(block);
	}
	return unused;
}

OWN_FRAME static void fork_amid_threads(void)
{
	pthread_t thread;
	int status;

	pthread_create(&thread, NULL, churn, NULL);
	for (int i = 0; i < 10; i++) {
		if (fork() == 0) {
			in_thread(NULL);
			_exit(0);
		}
		if (wait(&status) < 0 || status != 0)
			abort();
	}
	LOSE(100);
}

/* The second takes the place of the first; with a third argument, on the disk too. */
OWN_FRAME static void use_plugins(char **paths)
{
	void *first = dlopen(paths[0], RTLD_NOW);

	((void (*)(void))dlsym(first, "first_plugin"))();
	dlclose(first);
	if (paths[2] && (unlink(paths[0]) < 0 || link(paths[1], paths[0]) < 0))
		abort();
	((void (*)(void))dlsym(dlopen(paths[1], RTLD_NOW), "other_plugin"))();
	drop(&first);
}

/* This `new` calls the plain one, which nothing that the program began with defines. */
OWN_FRAME static void use_cxx(void)
{
	void *library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL);
	void *(*make)(size_t, void *) =
		(void *(*)(size_t, void *))dlsym(library, "_ZnwmRKSt9nothrow_t");

	drop(make(100, &library));
}

/* Its frame covers whatever the allocation has left on the stack. */
OWN_FRAME static void exit_over_leftovers(void)
{
	char unwritten[4096];

	drop(unwritten);
	_exit(0);
}

OWN_FRAME static void keep_across_a_call(void)
{
	static void *volatile kept;
	void *block = calloc(1, 100);

	kept = calloc(1, 8);
	drop(block);
	drop(kept);
	drop(&(char){ 0 });
}

int main(int argc, char **argv)
{
	if (argc == 1)
		in_many_places();
	else if (strcmp(argv[1], "fork") == 0)
		fork_amid_threads();
	else if (strcmp(argv[1], "plugins") == 0)
		use_plugins(argv + 2);
	else if (strcmp(argv[1], "c++") == 0)
		use_cxx();
	else
		keep_across_a_call(), exit_over_leftovers();
	return 0;
}
#endif
