#include "libscan/descriptor.h"

#include <elf.h>

#include "arch/x86_64/abi.h"
#include "libscan/musl_thread.h"

/* In glibc's struct pthread, these follow a header whose size the ABI has fixed. */
#define LIST_AT UINT64_C(704)
#define TID_AT UINT64_C(720)
#define KEY_TABLE_SIZE UINT64_C(512)
#define ENTRY_SIZE UINT64_C(16) /* of the dtv */
#define MOST_TLS_MODULES 65536

/* Above the descriptor lie only padding for the TLS's alignment. */
#define MOST_ABOVE (3 * RS_PAGE)

bool rs_is_descriptor(const struct rs_memory *memory, uint64_t address)
{
	uint64_t first;

	return rs_memory_word(memory, address, &first) && first == address && address != 0;
}

/* glibc keeps stackblock and stackblock_size side by side. Their offset differs
 * among versions, so we look for the pair that encloses the descriptor. */
struct rs_range rs_descriptor_stack_block(const struct rs_memory *memory, uint64_t descriptor)
{
	struct rs_musl_thread musl;

	if (rs_musl_thread_read(memory, descriptor, &musl))
		return musl.stack;
	uint64_t words[RS_DESCRIPTOR_SIZE / RS_WORD];
	size_t count = rs_memory_read(memory, descriptor, words, sizeof words) / RS_WORD;

	for (size_t i = 1; i + 1 < count && words[0] == descriptor; i++) {
		struct rs_range block = { words[i], words[i] + words[i + 1] };

		if (words[i + 1] < words[i] && block.start + RS_PAGE < descriptor &&
		    rs_range_holds(block, descriptor) && block.end - descriptor < MOST_ABOVE)
			return block;
	}
	return (struct rs_range){ 0 };
}

pid_t rs_descriptor_own_id(const struct rs_memory *memory, uint64_t descriptor)
{
	struct rs_musl_thread musl;
	pid_t tid = 0;

	if (rs_musl_thread_read(memory, descriptor, &musl))
		return musl.tid;
	if (rs_is_descriptor(memory, descriptor))
		rs_memory_read(memory, descriptor + TID_AT, &tid, sizeof tid);
	return tid;
}

struct rs_range rs_descriptor_keys(const struct rs_memory *memory, uint64_t descriptor)
{
	uint64_t word;

	for (uint64_t at = descriptor + KEY_TABLE_SIZE;
	     at < descriptor + RS_DESCRIPTOR_SIZE && rs_memory_word(memory, at, &word);
	     at += RS_WORD)
		if (word == at - KEY_TABLE_SIZE)
			return (struct rs_range){ word, at };
	return (struct rs_range){ 0 };
}

static uint64_t word_at(const struct rs_memory *memory, uint64_t address)
{
	uint64_t word;

	return rs_memory_word(memory, address, &word) ? word : 0;
}

struct rs_tls_vector rs_descriptor_tls_vector(const struct rs_memory *memory, uint64_t descriptor)
{
	struct rs_tls_vector vector = { .address = word_at(memory, descriptor + RS_WORD) };

	/* musl has a list's link where glibc has a second pointer to itself. */
	if (word_at(memory, descriptor + 2 * RS_WORD) == descriptor &&
	    word_at(memory, descriptor + LIST_AT) != 0 &&
	    rs_descriptor_keys(memory, descriptor).end != 0)
		vector.count =
			rs_min(word_at(memory, vector.address - ENTRY_SIZE), MOST_TLS_MODULES);
	return vector;
}

uint64_t rs_tls_vector_allocation(const struct rs_memory *memory, struct rs_tls_vector vector,
				  uint64_t entry)
{
	return word_at(memory, vector.address + entry * ENTRY_SIZE + RS_WORD);
}

/* Static TLS lies just below the descriptor. `most` is what all modules together could take. */
static struct rs_range static_tls(const struct rs_memory *memory, uint64_t descriptor,
				  uint64_t most)
{
	struct rs_tls_vector vector = rs_descriptor_tls_vector(memory, descriptor);
	uint64_t size = vector.count == 0 ? most : 0;

	for (uint64_t i = 1; i <= vector.count; i++) {
		uint64_t below = descriptor - word_at(memory, vector.address + i * ENTRY_SIZE);

		if (below <= most && rs_tls_vector_allocation(memory, vector, i) == 0)
			size = rs_max(size, below);
	}
	return (struct rs_range){ descriptor - rs_min(size, descriptor), descriptor };
}

static int compare_descriptors(const void *left, const void *right)
{
	return rs_compare(((const struct rs_descriptor *)left)->address,
			  ((const struct rs_descriptor *)right)->address);
}

/* A thread that did not stop, or has changed its thread pointer, is known by its id. */
static const struct rs_thread *thread_of(const struct rs_image *image, uint64_t descriptor)
{
	pid_t tid = (pid_t)word_at(&image->memory, descriptor + TID_AT);
	struct rs_range stack = rs_descriptor_stack_block(&image->memory, descriptor);
	const struct rs_thread *thread = tid > 0 ? rs_image_thread(image, tid) : NULL;

	for (size_t i = 0; !thread && tid > 0 && i < image->threads.count; i++)
		if (stack.end != 0 ? rs_range_holds(stack, image->threads.at[i].context.general.rsp)
				   : image->threads.at[i].main)
			thread = &image->threads.at[i];
	return thread;
}

/* Adds the descriptors on the list whose head is at `head`. The first `known` are sorted. */
static bool follow_list(const struct rs_image *image, uint64_t head, size_t known,
			struct rs_descriptors *descriptors)
{
	const struct rs_mirror *mirror = &image->mirror;

	/* Each link back is checked, so the walk cannot loop without meeting the head. */
	for (uint64_t from = head, link; (link = rs_mirror_word(mirror, from)) != head;
	     from = link) {
		struct rs_descriptor found = { .address = link - LIST_AT };

		if (rs_mirror_word(mirror, found.address) != found.address || found.address == 0 ||
		    rs_mirror_word(mirror, link + RS_WORD) != from)
			break;
		if (known > 0 &&
		    bsearch(&found, descriptors->at, known, sizeof found, compare_descriptors))
			continue;
		found.thread = thread_of(image, found.address);
		if (!rs_array_push(descriptors, found))
			return false;
	}
	return true;
}

static void find_parts(const struct rs_memory *memory, struct rs_descriptor *descriptor,
		       uint64_t most_tls, bool is_static)
{
	struct rs_musl_thread musl;

	if (rs_musl_thread_read(memory, descriptor->address, &musl)) {
		descriptor->size = RS_MUSL_THREAD_SIZE;
		descriptor->static_tls = rs_musl_thread_static_tls(memory, &musl, most_tls);
		descriptor->keys = rs_musl_thread_keys(&musl, is_static);
	} else {
		descriptor->size = RS_DESCRIPTOR_SIZE;
		descriptor->static_tls = static_tls(memory, descriptor->address, most_tls);
		descriptor->keys = rs_descriptor_keys(memory, descriptor->address);
		descriptor->more_keys = descriptor->keys.end != 0;
	}
}

int rs_descriptors_list(struct rs_subject *subject, struct rs_descriptors *descriptors,
			struct rs_error *err)
{
	const struct rs_image *image = subject->image;
	bool is_static = rs_image_auxv(image, AT_BASE) == 0;
	uint64_t most_tls = 0;

	if (rs_subject_open_modules(subject, err) < 0)
		return err->code;
	for (size_t i = 0; i < image->threads.count; i++) {
		struct rs_descriptor own = { .address =
						     image->threads.at[i].context.general.fs_base,
					     .thread = &image->threads.at[i] };

		if (own.thread->context.general.rsp != 0 &&
		    rs_is_descriptor(&image->memory, own.address) &&
		    !rs_array_push(descriptors, own))
			return rs_fail_memory(err);
	}
	rs_array_sort(descriptors, compare_descriptors);
	for (size_t i = 0, known = descriptors->count; i < rs_modules_count(subject->modules);
	     i++) {
		const struct rs_module *module = rs_modules_at(subject->modules, i);
		struct rs_range rest = module->data;

		most_tls += module->tls_size + module->tls_align;
		if (!rs_module_is_libc(module) && !(is_static && module->executable))
			continue;
		for (struct rs_extent run; rs_memory_next(&image->memory, &rest, &run);)
			for (uint64_t at = rs_align_up(run.range.start, RS_WORD);
			     run.content == RS_PRESENT && at < run.range.end; at += RS_WORD)
				if (!follow_list(image, at, known, descriptors))
					return rs_fail_memory(err);
	}
	for (size_t i = 0; i < descriptors->count; i++)
		find_parts(&image->memory, &descriptors->at[i], most_tls, is_static);
	return RS_OK;
}
