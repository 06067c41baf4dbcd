/* The process is stopped by SIGSTOP before the scan; a child prints "ready" for it and
 * continues it when stdin closes. The scan must give the usual answer and leave it stopped. */
#include "target.h"
#include <sys/prctl.h>
#include <sys/wait.h>

int main(void)
{
	_Atomic int *released = map(4096, PROT_READ | PROT_WRITE, MAP_SHARED);
	pid_t self = getpid();
	control();
	slot held = root(live(48));
	scrub();
	pid_t child = fork();
	CHECK(child >= 0);
	if (child == 0) {
		CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
		await_state(self, 'T');
		ready();
		*released = 1;
		_exit(kill(self, SIGCONT) != 0);
	}
	raise(SIGSTOP);
	harmed = !*released;
	CHECK(waitpid(child, NULL, 0) == child);
	free(held);
	return verdict();
}
