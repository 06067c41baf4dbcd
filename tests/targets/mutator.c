/* Changes, between holds, all that a tool might remember of it. Each byte of input is a step, which
 * it answers with a line:
 *   0 to 7 + 8 * kind   starts that worker as one of the kind, or else ends and joins it
 *   'm'                 maps, protects or unmaps some memory
 *   'n'                 renames the main thread
 *   'x'                 executes itself again
 *   'r'                 takes random steps, but for 'x', until there is more input
 * Each word of the fact "tokens" that is not zero is held by one worker, and by nothing else. */
#ifdef PLUGIN
__thread void *volatile plugin_local;

static __attribute__((noinline)) void first_build(void (*then)(void))
{
	plugin_local = (void *)then;
	then();
	plugin_local = 0;
}

void in_plugin(void (*then)(void))
{
	first_build(then);
	__asm__ volatile("");
}
#else
#include <dlfcn.h>
#include <poll.h>
#include <semaphore.h>
#include <ucontext.h>

#include "target.h"

enum kind {
	PLAIN,
	DEEP,
	FIBER,
	SIGNAL,
	PLUGIN_CALL,
	ENDED,
	KINDS
};

enum {
	WORKERS = 8,
	STACK = 512 << 10,
	OTHER_STACK = 64 << 10
};

static struct worker {
	pthread_t thread;
	enum kind kind;
	int started;
	uintptr_t hidden_token;
	sem_t placed, dismissed;
} workers[WORKERS];

static _Atomic uintptr_t tokens[WORKERS];
static __thread struct worker *self;
static const char *plugin;

static void hold_token(void)
{
	volatile uintptr_t held = self->hidden_token ^ mask;

	tokens[self - workers] = held;
	sem_post(&self->placed);
	while (sem_wait(&self->dismissed) < 0)
		;
	tokens[self - workers] = 0;
	held = 0;
}

STEP void descend(void)
{
	volatile char frame[STACK / 2];

	frame[0] = 0;
	hold_token();
	frame[1] = frame[0];
}

static void on_signal(int number)
{
	(void)number;
	hold_token();
}

static void on_other_stack(void)
{
	stack_t stack = { map(OTHER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE), 0, OTHER_STACK };
	ucontext_t fiber, home;

	if (self->kind == SIGNAL) {
		CHECK(sigaltstack(&stack, NULL) == 0 && raise(SIGUSR1) == 0);
		CHECK(sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == 0);
	} else {
		getcontext(&fiber);
		fiber.uc_stack = stack;
		fiber.uc_link = &home;
		makecontext(&fiber, hold_token, 0);
		swapcontext(&home, &fiber);
	}
	munmap(stack.ss_sp, OTHER_STACK);
}

static void through_plugin(void)
{
	void *library = dlopen(plugin, RTLD_NOW);

	CHECK(library);
	((void (*)(void (*)(void)))dlsym(library, "in_plugin"))(hold_token);
	dlclose(library);
}

static void *work(void *worker)
{
	volatile uintptr_t result = 0;

	self = worker;
	if (self->kind == ENDED) {
		tokens[self - workers] = result = self->hidden_token ^ mask;
		sem_post(&self->placed);
	} else if (self->kind == FIBER || self->kind == SIGNAL) {
		on_other_stack();
	} else if (self->kind == PLUGIN_CALL) {
		through_plugin();
	} else if (self->kind == DEEP) {
		descend();
	} else {
		hold_token();
	}
	return (void *)result;
}

static void toggle(struct worker *worker, enum kind kind)
{
	static uintptr_t next_token = 0x700000000000 >> 4;
	pthread_attr_t attributes;

	if ((worker->started ^= 1) == 0) {
		if (worker->kind == ENDED)
			tokens[worker - workers] = 0;
		sem_post(&worker->dismissed);
		CHECK(pthread_join(worker->thread, NULL) == 0);
		return;
	}
	worker->kind = kind;
	worker->hidden_token = ++next_token ^ mask;
	sem_init(&worker->placed, 0, 0);
	sem_init(&worker->dismissed, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK);
	CHECK(pthread_create(&worker->thread, &attributes, work, worker) == 0);
	while (sem_wait(&worker->placed) < 0)
		;
}

static void change_mappings(void)
{
	static char *memory;
	static unsigned turn;

	if (turn % 3 == 0)
		memory = map(OTHER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	else if (turn % 3 == 1)
		mprotect(memory, OTHER_STACK / 2, PROT_NONE);
	else
		munmap(memory, OTHER_STACK);
	turn++;
}

static void take(int step)
{
	static unsigned names;
	char name[16];

	if (step == 'm') {
		change_mappings();
	} else if (step == 'n') {
		snprintf(name, sizeof name, "name %u", ++names);
		prctl(PR_SET_NAME, name);
	} else {
		toggle(&workers[step % WORKERS], (enum kind)(step / WORKERS));
	}
}

int main(int argc, char **argv)
{
	unsigned seed = 1;

	CHECK(argc == 2);
	plugin = argv[1];
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	fact("tokens", (uintptr_t)tokens, WORKERS);
	SAY("ready\n");
	for (char step; read(0, &step, 1) == 1;) {
		if (step == 'x')
			CHECK(execv(argv[0], argv) == 0);
		while (step == 'r' && poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 0) == 0)
			take(rand_r(&seed) % 8 == 0 ? 'm' : rand_r(&seed) % (KINDS * WORKERS));
		if (step != 'r')
			take(step);
		SAY("done\n");
	}
	_exit(0);
}
#endif
