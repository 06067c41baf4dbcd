/* Two threads keep blocks only in thread-local variables of a dlopen'd module, whose storage
 * is itself a malloc block reached through an interior pointer in the thread descriptor.
 * Those blocks are live; the value each thread overwrote is a leak. The argument names the
 * module, which is this file built with -DPLUGIN. */
#ifdef PLUGIN
static __thread void *slots[1024]; /* too large for the loader's spare static TLS */

void **plugin_slots(void)
{
	return slots;
}
#else
#include "target.h"
#include <dlfcn.h>

static void **(*plugin_slots)(void);

STEP void setup(void)
{
	slot *mine = plugin_slots();
	mine[0] = leak(48);
	mine[0] = live(64);
	mine[1023] = live(80);
}

static void *worker(void *arg)
{
	setup();
	park();
	CHECK(plugin_slots()[1023]);
	return arg;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	void *module = dlopen(argv[1], RTLD_NOW);
	CHECK(module && (*(void **)&plugin_slots = dlsym(module, "plugin_slots")));
	spawn(worker);
	setup();
	ready();
	return verdict();
}
#endif
