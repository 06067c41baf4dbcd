/* Each block has one root, of the source that its fact names. The keys go past the first 32,
 * whose values glibc keeps in further tables on the heap. */
#include "target.h"

enum {
	KEYS = 100
};
static pthread_key_t keys[KEYS];
static __thread slot in_tls;
slot in_globals[4];

STEP void *held(const char *source, pid_t tid)
{
	void *block = live(64);
	fact(source, (uintptr_t)tid, (uintptr_t)block);
	return block;
}

STEP void fill_thread(void)
{
	in_tls = held("tls", gettid());
	for (int i = 0; i < KEYS; i += 33) {
		CHECK(pthread_setspecific(keys[i], leak(48)) == 0);
		CHECK(pthread_setspecific(keys[i], held("key", gettid())) == 0);
	}
}

STEP void fill_process(void)
{
	in_globals[2] = held("global", 0);
	*(slot *)map(4096, PROT_READ | PROT_WRITE, MAP_PRIVATE) = held("mapping", 0);
}

static void *worker(void *arg)
{
	fill_thread();
	park();
	return arg;
}

int main(void)
{
	for (int i = 0; i < KEYS; i++)
		CHECK(pthread_key_create(&keys[i], NULL) == 0);
	spawn(worker);
	fill_thread();
	fill_process();
	ready();
	return verdict();
}
