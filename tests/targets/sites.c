/* A busy service for `blame`. Three places allocate 48 bytes through one wrapper. The hot one frees
 * its blocks, 64 requests later; the other two get those same addresses and keep them. One loses
 * them, and the other stores them in `sessions`.
 *
 * Prints "ready", then answers lines on stdin:
 *   cost     the worker's processor time for each request since last asked, in picoseconds
 *   intact   1 if the first bytes of malloc and free are as they were at the start */
#include "target.h"
#include <time.h>

#include "own_frame.h"

enum {
	SIZE = 48,
	IN_FLIGHT = 64,
	CODE = 64
};

struct session {
	struct session *next;
};

struct session *sessions;
static void *replies[IN_FLIGHT];
static _Atomic long served;

OWN_FRAME static void *xmalloc(size_t size)
{
	void *block = malloc(size);

	CHECK(block);
	return memset(block, 0, size);
}

OWN_FRAME static void make_reply(long number)
{
	void *reply = xmalloc(SIZE);

	free(replies[number % IN_FLIGHT]);
	replies[number % IN_FLIGHT] = reply;
}

OWN_FRAME static void reject_request(void)
{
	strcpy(xmalloc(SIZE), "rejected"); /* the leak */
}

OWN_FRAME static void remember_session(void)
{
	struct session *session = xmalloc(SIZE); /* the cache */

	session->next = sessions;
	sessions = session;
}

static void *serve(void *unused)
{
	for (uint64_t state = 1;; served++) {
		for (int i = 0; i < 1000; i++) { /* about two microseconds of other work */
			state ^= state << 13;
			state ^= state >> 7;
			state ^= state << 17;
		}
		make_reply(served);
		if (state % 200 == 0)
			reject_request();
		else if (state % 100 == 1)
			remember_session();
	}
	return unused;
}

static double cost(clockid_t clock)
{
	static double last_time;
	static long last_served;
	struct timespec now;

	clock_gettime(clock, &now);
	double time = (double)now.tv_sec * 1e12 + (double)now.tv_nsec * 1e3;
	long count = served;
	double each = (time - last_time) / (double)(count - last_served + 1);

	last_time = time;
	last_served = count;
	return each;
}

int main(void)
{
	const void *volatile entries[] = { (void *)(uintptr_t)malloc, (void *)(uintptr_t)free };
	unsigned char code[2][CODE];
	pthread_t worker;
	clockid_t clock;

	for (int i = 0; i < 2; i++)
		memcpy(code[i], entries[i], CODE);
	CHECK(pthread_create(&worker, NULL, serve, NULL) == 0);
	CHECK(pthread_getcpuclockid(worker, &clock) == 0);
	SAY("ready\n");
	for (char question[32]; fgets(question, sizeof question, stdin);) {
		if (strcmp(question, "cost\n") == 0)
			SAY("%.0f\n", cost(clock));
		else
			SAY("%d\n", !memcmp(code[0], entries[0], CODE) &&
					    !memcmp(code[1], entries[1], CODE));
	}
	_exit(0);
}
