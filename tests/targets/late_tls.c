/* A module that dlmopen loads, after a second C library, has static TLS of which no thread's dtv
 * knows. The argument names the module, which is this file built with -DPLUGIN. */
#ifdef PLUGIN
#include <errno.h>

static __thread void *in_tls __attribute__((tls_model("initial-exec")));

void **plugin_slot(void)
{
	errno = 0;
	return &in_tls;
}
#else
#include "target.h"
#include <dlfcn.h>

static void **(*_Atomic plugin_slot)(void);

STEP void fill(void)
{
	*plugin_slot() = live(64);
	fact("tls", (uintptr_t)gettid(), (uintptr_t)plugin_slot());
}

static void *worker(void *unused)
{
	for (parked++; !plugin_slot;)
		usleep(1000);
	fill();
	park();
	return unused;
}

int main(int argc, char **argv)
{
	spawn(worker);
	void *module = dlmopen(LM_ID_NEWLM, argv[argc - 1], RTLD_NOW);
	void **(*found)(void);

	CHECK(module && (*(void **)&found = dlsym(module, "plugin_slot")));
	plugin_slot = found;
	while (parked < 2)
		usleep(1000);
	fill();
	ready();
	return verdict();
}
#endif
