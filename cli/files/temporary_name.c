#include "cli/files/temporary_name.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/util.h"
#include "cli/output/status.h"

/* It must outlive a signal to our whole process group or service. */
static _Noreturn void remove_when_closed(int socket, const char *path)
{
	sigset_t all;
	char byte = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	if (write(STDIN_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) <= 0)
		unlink(path);
	_exit(0);
}

bool temporary_name_reserve(struct temporary_name *name, const char *folder)
{
	uint64_t chance;
	int ends[2];
	char ready;

	if (getrandom(&chance, sizeof chance, 0) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	name->path = formatted("%s/.rootscan-%016" PRIx64, folder, chance);
	name->socket = ends[0];
	name->janitor = fork();
	if (name->janitor == 0)
		remove_when_closed(ends[1], name->path);
	close(ends[1]);
	return name->janitor > 0 && read(name->socket, &ready, 1) >= 0;
}

void temporary_name_release(struct temporary_name *name)
{
	if (!name->path)
		return;
	unlink(name->path);
	/* Closing would not be enough while another child has a copy. */
	shutdown(name->socket, SHUT_RDWR);
	close(name->socket);
	if (name->janitor > 0)
		waitpid(name->janitor, NULL, 0);
	free(name->path);
	*name = (struct temporary_name){ 0 };
}
