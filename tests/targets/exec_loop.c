/* Until stdin closes, the main thread starts two others and exits, and one of those executes the
 * program again. So a stop meets a dying main thread, and threads that an exec kills. */
#include "target.h"
#include <poll.h>

static char *program;

static void *bystander(void *arg)
{
	for (;;)
		pause();
	return arg;
}

static void *replace(void *arg)
{
	if (poll(&(struct pollfd){ .fd = 0, .events = POLLIN }, 1, 1) > 0)
		exit(0);
	CHECK(execl(program, program, "again", NULL) == 0);
	return arg;
}

int main(int argc, char **argv)
{
	program = argv[0];
	if (argc == 1)
		SAY("ready\n");
	CHECK(pthread_create(&threads[0], NULL, bystander, NULL) == 0);
	CHECK(pthread_create(&threads[1], NULL, replace, NULL) == 0);
	pthread_exit(NULL);
}
