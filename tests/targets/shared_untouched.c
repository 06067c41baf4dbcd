/* Another process wrote the only pointer to a block into shared memory, as the workers of a
 * prefork server do. This process has never touched that page, so its pagemap shows nothing
 * there. The block is live. */
#include "target.h"
#include <sys/wait.h>

STEP void publish(void)
{
	slot *shared = map(4096, PROT_READ | PROT_WRITE, MAP_SHARED);
	volatile uintptr_t hidden = hide(live(48));
	pid_t child = fork();
	if (child == 0) {
		*shared = (void *)(hidden ^ mask);
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
}

int main(void)
{
	publish();
	control();
	ready();
	return verdict();
}
