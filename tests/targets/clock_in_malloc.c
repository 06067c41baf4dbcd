/* clock_in_malloc PLACE: a thread stays in the clock that jemalloc's malloc reads, while a new
 * block is known only to jemalloc. PLACE is "vdso", which a signal interrupts; or this program's
 * wrapper, where it "waits" in a read, "sleeps" on a condition or "runs". */
#include "target.h"
#include <dlfcn.h>
#include <stdbool.h>
#include <time.h>
#include <ucontext.h>

enum {
	MOST = 20000,
	FIRST_ARMED = 50,
	TRAP_FLAG = 0x100
};

static int (*real_clock)(clockid_t, struct timespec *);
static const char *place;
static __thread volatile bool armed;
static volatile bool caught;
static slot kept[MOST];

static void step(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	Dl_info module;

	(void)signal, (void)info;
	if (!dladdr((void *)registers[REG_RIP], &module) || !strstr(module.dli_fname, "vdso"))
		return;
	registers[REG_EFL] &= ~TRAP_FLAG;
	caught = true;
	park();
}

static void stay(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	caught = true;
	if (strcmp(place, "waits") == 0)
		park();
	scrub();
	parked++;
	pthread_mutex_lock(&lock);
	for (bool sleeps = strcmp(place, "sleeps") == 0;;)
		if (sleeps)
			pthread_cond_wait(&never, &lock);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's are reserved */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!real_clock)
		return *time = (struct timespec){ 0 }, 0;
	if (armed && !caught && strcmp(place, "vdso") != 0)
		stay();
	if (armed && !caught)
		__asm__ volatile("sub $128, %%rsp; pushf; orq %0, (%%rsp); popf; add $128, %%rsp"
				 :
				 : "i"(TRAP_FLAG)
				 : "cc", "memory");
	return real_clock(clock, time);
}

static void *allocate(void *unused)
{
	for (int i = 0; !caught; i++) {
		CHECK(i < MOST);
		scrub();
		armed = i >= FIRST_ARMED;
		kept[i] = malloc(40000);
		armed = false;
	}
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	place = argv[1];
	*(void **)&real_clock = dlsym(RTLD_NEXT, "clock_gettime");
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = step, .sa_flags = SA_SIGINFO },
		  NULL);
	spawn(allocate);
	control();
	ready();
	_exit(harmed != 0);
}
