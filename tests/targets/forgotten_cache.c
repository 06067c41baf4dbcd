/* A C service whose `session_cache` only grows, among other live data. It prints
 *   cache BLOCKS BYTES   what only that variable keeps, in usable bytes
 *   oldest ADDRESS       the session at the far end of a bucket's chain
 *   local ADDRESS        a block that only a frame of hold_request() keeps
 *   lost_session ADDRESS, first_job ADDRESS
 * An argument gives the length of one more list. */
#include <malloc.h>

#include "target.h"

enum {
	BUCKETS = 512,
	SESSIONS = 20000,
	USERS = 3000
};

struct user {
	struct user *left, *right;
	char *name;
	long id;
};

struct session {
	struct session *next;
	struct user *user; /* the tree keeps it too */
	char *token;
	unsigned char *state;
	long last_seen;
};

struct job {
	struct job *next;
};

struct {
	long count;
	struct session **buckets;
} session_cache;
struct user *users;
char *log_lines[1000];
struct job *jobs;

static size_t cached_blocks, cached_bytes;

STEP void *cached(void *block)
{
	CHECK(block);
	cached_blocks++;
	cached_bytes += (malloc_usable_size(block) + 7) / 8 * 8; /* musl gives odd sizes */
	return block;
}

STEP struct user *user_with(long id)
{
	struct user **place = &users;

	while (*place && (*place)->id != id)
		place = id < (*place)->id ? &(*place)->left : &(*place)->right;
	if (!*place) {
		CHECK((*place = calloc(1, sizeof **place)));
		(*place)->id = id;
		(*place)->name = strdup("a user of the shop");
	}
	return *place;
}

STEP void serve(void)
{
	session_cache.buckets = cached(calloc(BUCKETS, sizeof(struct session *)));
	for (long i = 0; i < SESSIONS; i++) {
		struct session *session = cached(calloc(1, sizeof *session));
		struct session **bucket = &session_cache.buckets[i % BUCKETS];

		*session = (struct session){ *bucket, user_with(i * 7919 % USERS),
					     cached(strdup("token-0123456789abcdef0123456789")),
					     cached(memset(malloc(200), 0xee, 200)), i };
		*bucket = session;
		session_cache.count++;
		if (i == 3)
			fact("oldest", (uintptr_t)session, 0);
		free(log_lines[i % 1000]);
		log_lines[i % 1000] = strdup("served a request, and found nothing worth a remark");
	}
	struct session *lost = calloc(1, sizeof *lost);

	*lost = (struct session){ session_cache.buckets[0], users, log_lines[0],
				  (unsigned char *)log_lines[1], 1 };
	fact("lost_session", (uintptr_t)lost, 0);
	__asm__ volatile("" ::"r"(lost) : "memory");
	fact("cache", cached_blocks, cached_bytes);
}

/* Memory for each of the other rows of the resident size. */
STEP void use_other_memory(void)
{
	static slot freed[2000];

	for (size_t i = 0; i < 2000; i++)
		freed[i] = memset(malloc(1000), 1, 1000);
	control();
	for (size_t i = 0; i < 2000; i++) {
		free(freed[i]);
		freed[i] = NULL;
	}
	memset(map(1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE), 1, 1 << 20);
	memset(map(1 << 19, PROT_READ | PROT_WRITE, MAP_SHARED), 1, 1 << 19);

	int file = memfd_create("private", 0);

	CHECK(ftruncate(file, 1 << 20) == 0);
	memset(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0), 1, 1 << 20);
}

STEP void queue_jobs(long count)
{
	while (count-- > 0) {
		struct job *job = malloc(sizeof *job);

		CHECK(job);
		job->next = jobs;
		if (!jobs)
			fact("first_job", (uintptr_t)job, 0);
		jobs = job;
	}
}

STEP void *new_request(void)
{
	void *request = calloc(1, 3000);

	fact("local", (uintptr_t)request, 0);
	return request;
}

STEP void *hold_request(void *unused)
{
	slot request = new_request();

	park();
	free(request);
	return unused;
}

int main(int argc, char **argv)
{
	serve();
	queue_jobs(argc > 1 ? strtol(argv[1], NULL, 10) : 100);
	use_other_memory();
	spawn(hold_request);
	ready();
	return verdict();
}
