/* What a joined, an unjoined and a detached thread left in their frames and in static and dynamic
 * TLS is lost. The result that waits for a join is not. The argument names the module with the
 * dynamic TLS, which is tls_dlopen.so. */
#include "target.h"
#include <dlfcn.h>
#include <sys/syscall.h>

static void **(*plugin_slots)(void);
static __thread slot in_tls;
static _Atomic pid_t tids[3];
static pthread_barrier_t all_started; /* so that none takes over another's stack */

static void *worker(void *index)
{
	slot in_frame[512] __attribute__((unused));
	in_frame[0] = leak(48);
	in_tls = leak(64);
	if (plugin_slots)
		plugin_slots()[7] = leak(80);
	tids[(uintptr_t)index] = gettid();
	void *result = index ? NULL : live(96);
	pthread_barrier_wait(&all_started);
	return result;
}

int main(int argc, char **argv)
{
	pthread_t ended[3];
	void *result;

	CHECK(argv[argc - 1]);
#ifndef STATIC
	CHECK((*(void **)&plugin_slots = dlsym(dlopen(argv[1], RTLD_NOW), "plugin_slots")));
#endif
	pthread_barrier_init(&all_started, NULL, 3);
	for (uintptr_t i = 0; i < 3; i++)
		CHECK(pthread_create(&ended[i], NULL, worker, (void *)i) == 0);
	CHECK(pthread_detach(ended[1]) == 0 && pthread_join(ended[2], NULL) == 0);
	for (int i = 0; i < 3; i++)
		while (syscall(SYS_tgkill, getpid(), tids[i], 0) == 0)
			usleep(1000);
	ready();
	CHECK(pthread_join(ended[0], &result) == 0 && result);
	return verdict();
}
