#include "libscan/musl_thread.h"

#include "arch/arch.h"

/* Indices of words. Before 1.2.2, an unused one comes before TID. */
enum {
	SELF,
	TLS_VECTOR,
	PREVIOUS,
	NEXT,
	TID = 6,
	MAPPING = 9,
	MAPPING_SIZE,
	STACK_TOP,
	STACK_SIZE,
	RESULT = 14,
	KEYS = 16,
	ROBUST_LIST,
	LOCALE = 21,
	WORDS = RS_MUSL_THREAD_SIZE / RS_WORD
};

/* The function and its argument are the first things on a new stack. */
#define START_SIZE UINT64_C(48)
#define KEYS_SIZE (128 * RS_WORD)
#define MOST_TLS_MODULES 65536

/* The list of robust mutexes points to itself, unless the thread holds one. */
static bool has_unused_word(const uint64_t *words)
{
	return words[TID] == 0 && words[ROBUST_LIST] != words[SELF] + ROBUST_LIST * RS_WORD;
}

/* A thread is on the ring of all from its start to its end. A join unmaps the TCB. */
static enum rs_fate fate_of(const uint64_t *words, pid_t tid)
{
	if (words[NEXT] == 0)
		return RS_FATE_UNSTARTED;
	return words[NEXT] == words[SELF] && tid == 0 ? RS_FATE_ENDED : RS_FATE_UNFINISHED;
}

bool rs_musl_thread_read(const struct rs_memory *memory, uint64_t address,
			 struct rs_musl_thread *thread)
{
	uint64_t words[WORDS];

	/* glibc has a second pointer to itself in the place of PREVIOUS, and flags in NEXT's. */
	if (rs_memory_read(memory, address, words, sizeof words) != sizeof words ||
	    words[SELF] != address || words[TLS_VECTOR] == 0 ||
	    (words[PREVIOUS] == address && words[NEXT] != address))
		return false;
	const uint64_t *rest = words + has_unused_word(words);
	uint64_t top = rest[STACK_TOP];

	*thread = (struct rs_musl_thread){
		.address = address,
		.tid = (pid_t)rest[TID],
		.stack = { top - rest[STACK_SIZE], top },
		.mapping = { rest[MAPPING],
			     rest[MAPPING] ? rest[MAPPING] + rest[MAPPING_SIZE] : 0 },
		.keys = rest[KEYS],
		.next = words[NEXT],
	};
	uint64_t result = address + (uint64_t)(rest - words + RESULT) * RS_WORD;

	thread->life = (struct rs_life){ .fate = fate_of(words, thread->tid),
					 .argument = { top - START_SIZE, top },
					 .result = { result, result + RS_WORD } };
	if (rs_range_holds(thread->mapping, top - 1))
		thread->stack.end = thread->mapping.end;
	else if (top != 0 && rest[MAPPING] == 0)
		thread->stack.end = address + RS_MUSL_THREAD_SIZE;
	return rest[ROBUST_LIST] != 0 && rest[LOCALE] != 0 && rest[STACK_SIZE] <= top;
}

struct rs_range rs_musl_thread_static_tls(const struct rs_memory *memory,
					  const struct rs_musl_thread *thread, uint64_t most)
{
	struct rs_range tls = { thread->address, thread->address };
	uint64_t vector = 0;
	uint64_t count = 0;
	uint64_t start;

	if (!rs_memory_word(memory, thread->address + TLS_VECTOR * RS_WORD, &vector) ||
	    !rs_memory_word(memory, vector, &count))
		return tls;
	/* That of a module loaded after the thread began lies in the loader's block for it. */
	for (uint64_t i = 1;
	     i <= rs_min(count, MOST_TLS_MODULES) &&
	     rs_memory_word(memory, vector + i * RS_WORD, &start) && tls.end - start <= most;
	     i++)
		tls.start = rs_min(tls.start, start);
	return tls;
}

struct rs_range rs_musl_thread_keys(const struct rs_musl_thread *thread, bool is_static)
{
	struct rs_range keys = { thread->keys, thread->keys + KEYS_SIZE };
	bool known = thread->mapping.end != 0 ? keys.end == thread->mapping.end : !is_static;

	return known && keys.start != 0 ? keys : (struct rs_range){ 0 };
}
