#include "cli/session/interrupt.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/util.h"

static sigset_t only_sigint(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	return signals;
}

int interrupt_catch(void)
{
	const sigset_t signals = only_sigint();
	struct sigaction action;

	if (sigaction(SIGINT, NULL, &action) < 0 || action.sa_handler == SIG_IGN)
		return -1;
	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd >= 0)
		sigprocmask(SIG_BLOCK, &signals, NULL);
	return fd;
}

void interrupt_release(int *fd)
{
	const sigset_t signals = only_sigint();

	if (*fd < 0)
		return;
	sigtimedwait(&signals, NULL, &(struct timespec){ 0 });
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	rs_close(fd);
}
