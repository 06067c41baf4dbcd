#include "libscan/tcb.h"

#include <elf.h>

#include "arch/arch.h"
#include "libscan/glibc_thread.h"
#include "libscan/musl_thread.h"
#include "libscan/thread_lists.h"

#define KEY_TABLE_SIZE UINT64_C(512)
#define ENTRY_SIZE UINT64_C(16) /* of the dtv */
#define MOST_TLS_MODULES 65536
/* What glibc reserves by default for the static TLS of modules that are loaded later. */
#define TLS_SURPLUS UINT64_C(1664)
/* From 2.41, the area for rseq comes before those. */
#define RSEQ_ROOM UINT64_C(128)

/* Above the TCB lie only padding for the TLS's alignment. */
#define MOST_ABOVE (3 * RS_PAGE)

/* .assume.tcb: the x86-64 TLS ABI makes the first word point to itself. */
static bool is_tcb(const struct rs_memory *memory, uint64_t address)
{
	uint64_t first;

	return rs_memory_word(memory, address, &first) && first == address && address != 0;
}

/* glibc keeps stackblock and stackblock_size side by side. Their offset differs
 * among versions, so we look for the pair that encloses the TCB. */
struct rs_range rs_tcb_stack_block(const struct rs_memory *memory, uint64_t tcb)
{
	struct rs_musl_thread musl;

	if (rs_musl_thread_read(memory, tcb, &musl))
		return musl.stack;
	uint64_t words[RS_TCB_SIZE / RS_WORD];
	size_t count = rs_memory_read(memory, tcb, words, sizeof words) / RS_WORD;

	for (size_t i = 1; i + 1 < count && words[0] == tcb; i++) {
		struct rs_range block = { words[i], words[i] + words[i + 1] };

		if (words[i + 1] < words[i] && block.start + RS_PAGE < tcb &&
		    rs_range_holds(block, tcb) && block.end - tcb < MOST_ABOVE)
			return block;
	}
	return (struct rs_range){ 0 };
}

pid_t rs_tcb_own_id(const struct rs_memory *memory, uint64_t tcb)
{
	struct rs_musl_thread musl;
	pid_t tid = 0;

	if (rs_musl_thread_read(memory, tcb, &musl))
		return musl.tid;
	if (is_tcb(memory, tcb))
		rs_memory_read(memory, tcb + RS_GLIBC_TID_AT, &tid, sizeof tid);
	return tid;
}

/* glibc's first table of the values of keys; empty if there is none. */
static struct rs_range first_keys(const struct rs_memory *memory, uint64_t tcb)
{
	uint64_t word;

	for (uint64_t at = tcb + KEY_TABLE_SIZE;
	     at < tcb + RS_TCB_SIZE && rs_memory_word(memory, at, &word); at += RS_WORD)
		if (word == at - KEY_TABLE_SIZE)
			return (struct rs_range){ word, at };
	return (struct rs_range){ 0 };
}

static uint64_t word_at(const struct rs_memory *memory, uint64_t address)
{
	uint64_t word;

	return rs_memory_word(memory, address, &word) ? word : 0;
}

static enum rs_fate glibc_fate(const struct rs_memory *memory, uint64_t tcb)
{
	uint64_t state = word_at(memory, tcb + RS_GLIBC_STATE_AT);
	int32_t starting = 0;

	if (state & RS_GLIBC_TERMINATED)
		return RS_FATE_JOINED;
	if (state & RS_GLIBC_EXITING)
		return RS_FATE_ENDED;
	rs_memory_read(memory, tcb + RS_GLIBC_STARTING_AT, &starting, sizeof starting);
	return starting < 0 ? RS_FATE_UNSTARTED : RS_FATE_UNFINISHED;
}

struct rs_life rs_tcb_life(const struct rs_memory *memory, uint64_t tcb)
{
	struct rs_musl_thread musl;

	if (rs_musl_thread_read(memory, tcb, &musl))
		return musl.life;
	if (word_at(memory, tcb + RS_GLIBC_KEY_TABLES_AT) != tcb + RS_GLIBC_KEYS_AT)
		return (struct rs_life){ .fate = RS_FATE_UNFINISHED };
	return (struct rs_life){
		.fate = glibc_fate(memory, tcb),
		.argument = { tcb + RS_GLIBC_START_AT, tcb + RS_GLIBC_KNOWN_SIZE },
		.result = { tcb + RS_GLIBC_RESULT_AT, tcb + RS_GLIBC_START_AT },
		.scratch = { tcb + RS_GLIBC_SCRATCH_AT, tcb + RS_GLIBC_SCRATCH_END },
	};
}

struct rs_tls_vector rs_tcb_tls_vector(const struct rs_memory *memory, uint64_t tcb)
{
	struct rs_tls_vector vector = { .address = word_at(memory, tcb + RS_WORD) };

	/* musl has a list's link where glibc has a second pointer to itself. */
	if (word_at(memory, tcb + 2 * RS_WORD) == tcb &&
	    word_at(memory, tcb + RS_GLIBC_LINKS_AT) != 0 && first_keys(memory, tcb).end != 0)
		vector.count =
			rs_min(word_at(memory, vector.address - ENTRY_SIZE), MOST_TLS_MODULES);
	return vector;
}

uint64_t rs_tls_vector_allocation(const struct rs_memory *memory, struct rs_tls_vector vector,
				  uint64_t entry)
{
	return word_at(memory, vector.address + entry * ENTRY_SIZE + RS_WORD);
}

/* Static TLS lies just below the TCB. `most` is what all modules together could take. */
static struct rs_range static_tls(const struct rs_memory *memory, uint64_t tcb, uint64_t most)
{
	struct rs_tls_vector vector = rs_tcb_tls_vector(memory, tcb);
	uint64_t size = vector.count == 0 ? most : 0;

	for (uint64_t i = 1; i <= vector.count; i++) {
		uint64_t below = tcb - word_at(memory, vector.address + i * ENTRY_SIZE);

		if (below <= most && rs_tls_vector_allocation(memory, vector, i) == 0)
			size = rs_max(size, below);
	}
	/* The dtv learns only by chance of a module that dlopen or dlmopen gave static TLS. What is
	 * not in use of the room for those is zero. */
	for (uint64_t below = rs_align_down(rs_min(size + TLS_SURPLUS, most + RSEQ_ROOM), RS_WORD);
	     vector.count != 0 && below > size; below -= RS_WORD)
		if (word_at(memory, tcb - below) != 0)
			size = below;
	return (struct rs_range){ tcb - rs_min(size, tcb), tcb };
}

static int compare_tcbs(const void *left, const void *right)
{
	return rs_compare(((const struct rs_tcb *)left)->address,
			  ((const struct rs_tcb *)right)->address);
}

/* A thread that did not stop, or has changed its thread pointer, is known by its id. */
static const struct rs_thread *thread_of(const struct rs_image *image, uint64_t tcb)
{
	pid_t tid = rs_tcb_own_id(&image->memory, tcb);
	struct rs_range stack = rs_tcb_stack_block(&image->memory, tcb);
	const struct rs_thread *thread = tid > 0 ? rs_image_thread(image, tid) : NULL;

	for (size_t i = 0; !thread && tid > 0 && i < image->threads.count; i++)
		if (stack.end != 0 ? rs_range_holds(stack, rs_sp(&image->threads.at[i].context))
				   : image->threads.at[i].main)
			thread = &image->threads.at[i];
	return thread;
}

/* Adds those of `listed` that are not among the threads' own, which are sorted. */
static bool add_listed(const struct rs_image *image, const struct rs_listed *listed,
		       struct rs_tcbs *tcbs)
{
	for (size_t i = 0, known = tcbs->count; i < listed->count; i++) {
		struct rs_tcb found = { .address = listed->at[i] };

		if (known > 0 && bsearch(&found, tcbs->at, known, sizeof found, compare_tcbs))
			continue;
		found.thread = thread_of(image, found.address);
		if (!rs_array_push(tcbs, found))
			return false;
	}
	return true;
}

static void find_parts(const struct rs_memory *memory, struct rs_tcb *tcb, uint64_t most_tls,
		       bool is_static)
{
	struct rs_musl_thread musl;

	if (rs_musl_thread_read(memory, tcb->address, &musl)) {
		tcb->size = RS_MUSL_THREAD_SIZE;
		tcb->static_tls = rs_musl_thread_static_tls(memory, &musl, most_tls);
		tcb->keys = rs_musl_thread_keys(&musl, is_static);
	} else {
		tcb->size = RS_TCB_SIZE;
		tcb->static_tls = static_tls(memory, tcb->address, most_tls);
		tcb->keys = first_keys(memory, tcb->address);
		tcb->more_keys = tcb->keys.end != 0;
	}
}

int rs_tcbs_list(struct rs_subject *subject, struct rs_tcbs *tcbs, struct rs_error *err)
{
	const struct rs_image *image = subject->image;
	bool is_static = rs_image_auxv(image, AT_BASE) == 0;
	uint64_t most_tls = 0;

	if (rs_subject_open_modules(subject, err) < 0)
		return err->code;
	for (size_t i = 0; i < image->threads.count; i++) {
		struct rs_tcb own = { .address = rs_thread_pointer(&image->threads.at[i].context),
				      .thread = &image->threads.at[i] };

		if (!rs_is_kernel_worker(&own.thread->context) &&
		    is_tcb(&image->memory, own.address) && !rs_array_push(tcbs, own))
			return rs_fail_memory(err);
	}
	rs_array_sort(tcbs, compare_tcbs);
	RS_CLEANUP(rs_listed_free) struct rs_listed listed = { 0 };

	if (!rs_list_all_threads(subject, &listed) || !add_listed(image, &listed, tcbs))
		return rs_fail_memory(err);
	for (size_t i = 0; i < rs_modules_count(subject->modules); i++) {
		const struct rs_module *module = rs_modules_at(subject->modules, i);

		most_tls += module->tls_size + module->tls_align;
	}
	for (size_t i = 0; i < tcbs->count; i++)
		find_parts(&image->memory, &tcbs->at[i], most_tls, is_static);
	return RS_OK;
}
