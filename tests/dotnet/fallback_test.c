/* What cannot be decoded is scanned conservatively and flagged, and no root goes missing. Each case
 * spoils one thing in the recording of Parked.cs. */
#include <fcntl.h>
#include <string.h>

#include "analyser/dotnet.h"
#include "arch/arch.h"
#include "libclr/collector.h"
#include "libclr/names.h"
#include "libclr/threads.h"
#include "librecord/read.h"
#include "tests/support/test.h"

struct specimen {
	struct rs_image image;
	struct rs_subject subject;
	struct rs_dotnet intact, spoilt;
	struct rs_clr *clr;
	struct rs_clr_stack stack; /* of the chosen thread */
};

static struct rs_error err;

static void free_specimen(void *object)
{
	struct specimen *specimen = object;

	rs_clr_stack_free(&specimen->stack);
	rs_dotnet_free(&specimen->intact);
	rs_dotnet_free(&specimen->spoilt);
	rs_subject_close(&specimen->subject);
	rs_image_free(&specimen->image);
}

static struct specimen *load(const char *thread_name)
{
	struct specimen *specimen = defer(free_specimen, allocate(sizeof *specimen));
	RS_AUTO_CLOSE int fd = open("tests/dotnet/parked.core.zst", O_RDONLY | O_CLOEXEC);
	struct rs_clr_stack *stack = &specimen->stack;
	struct rs_clr_threads threads = { 0 };
	struct rs_file_facts facts;

	assert_int_equal(rs_file_read(&(struct rs_file_plan){ .fd = fd, .room = RS_GIB },
				      &specimen->image, &facts, &err),
			 RS_OK);
	specimen->subject.image = &specimen->image;
	assert_int_equal(rs_dotnet_find_roots(&specimen->intact, &specimen->subject, &err), RS_OK);
	assert_int_equal(specimen->intact.roots.doubted_threads, 0);
	specimen->clr = specimen->intact.exact;
	for (size_t i = 0; i < specimen->image.threads.count; i++)
		if (strcmp(specimen->image.threads.at[i].name, thread_name) == 0)
			stack->captured = &specimen->image.threads.at[i];
	assert_true(stack->captured && rs_clr_list_threads(specimen->clr, &threads));
	stack->thread = rs_clr_thread_of(&threads, stack->captured);
	rs_array_free(&threads);
	assert_int_equal(rs_stacks_find(&specimen->subject, stack->captured, &stack->stacks, &err),
			 RS_OK);
	assert_int_equal(rs_clr_walk(specimen->clr, stack, &err), RS_OK);
	return specimen;
}

static void poke(struct specimen *specimen, uint64_t address, uint64_t value, size_t width)
{
	const void *place = rs_memory_view(&specimen->image.memory, address, width);

	assert_non_null(place);
	memcpy((void *)(uintptr_t)place, &value, width);
}

static void set(struct specimen *specimen, uint64_t structure, enum rs_clr_field field,
		uint64_t value)
{
	poke(specimen, structure + rs_clr_offset(specimen->clr, field), value,
	     specimen->clr->layout.fields[field].width);
}

static const struct rs_clr_step *method(const struct specimen *specimen, size_t index)
{
	for (size_t i = 0; i < specimen->stack.count; i++)
		if (specimen->stack.at[i].frame == 0 && index-- == 0)
			return &specimen->stack.at[i];
	fail();
	abort();
}

static uint64_t frame_of_kind(const struct specimen *specimen, enum rs_clr_global kind)
{
	for (size_t i = 0; i < specimen->stack.count; i++) {
		uint64_t frame = specimen->stack.at[i].frame;

		if (frame != 0 &&
		    rs_clr_word(specimen->clr, frame) == rs_clr_global(specimen->clr, kind))
			return frame;
	}
	fail();
	abort();
}

static bool has_root(const struct rs_clr_roots *roots, const struct rs_clr_root *wanted,
		     bool exactly)
{
	for (const struct rs_clr_root *root = roots->at; root < rs_array_end(roots); root++)
		if ((root->thread == wanted->thread || root->source == RS_CLR_KEEPS_CODE) &&
		    root->value == wanted->value && !(exactly && root->conservative))
			return true;
	return false;
}

static const char *message_of(const struct rs_notes *notes, const char *code)
{
	for (size_t i = 0; i < notes->count; i++)
		if (strcmp(notes->at[i].code, code) == 0)
			return notes->at[i].message;
	return "";
}

static const struct rs_clr_root *find_root(const struct specimen *specimen,
					   enum rs_clr_source source, const char *type)
{
	const struct rs_clr_roots *roots = &specimen->intact.roots;

	for (const struct rs_clr_root *root = roots->at; root < rs_array_end(roots); root++)
		if (root->source == source && strcmp(root->type, type) == 0)
			return root;
	fail();
	abort();
}

/* No thread has lost a reference to the heap, and none has gained one that is called precise. A
 * report that is complete has lost no other root either. */
static const struct rs_clr_roots *rescan(struct specimen *specimen, const char *code,
					 const char *why)
{
	const struct rs_clr_roots *before = &specimen->intact.roots;
	const struct rs_clr_roots *after = &specimen->spoilt.roots;
	struct rs_range heap = rs_clr_heap_range(specimen->clr);

	assert_true(rs_range_size(heap) > 0);
	assert_int_equal(rs_dotnet_find_roots(&specimen->spoilt, &specimen->subject, &err), RS_OK);
	for (const struct rs_clr_root *root = before->at; root < rs_array_end(before); root++)
		if ((root->source <= RS_CLR_ON_STACK || !after->notes.incomplete) &&
		    rs_range_holds(heap, root->value))
			assert_true(has_root(after, root, false));
	for (const struct rs_clr_root *root = after->at; root < rs_array_end(after); root++)
		assert_true(root->conservative || has_root(before, root, true));
	assert_contains(message_of(&after->notes, code), why);
	return after;
}

static void assert_one_doubted(struct specimen *specimen, const char *why)
{
	const struct rs_clr_roots *roots = rescan(specimen, "conservative-scan", why);
	size_t flagged = 0;

	for (const struct rs_clr_root *root = roots->at; root < rs_array_end(roots); root++) {
		if (!root->thread && root->source == RS_CLR_KEEPS_CODE)
			continue;
		assert_true(!root->conservative || root->thread == specimen->stack.captured);
		flagged += root->conservative;
	}
	assert_true(flagged > 0);
	assert_int_equal(roots->doubted_threads, 1);
	assert_false(roots->notes.incomplete);
}

static void assert_missing(struct specimen *specimen, const char *code)
{
	assert_true(rescan(specimen, code, "missing")->notes.incomplete);
}

static void assert_all_doubted(const struct rs_clr_roots *roots)
{
	for (size_t i = 0; i < roots->count; i++)
		assert_true(roots->at[i].conservative);
}

static void a_frame_of_an_unknown_kind(void **state)
{
	struct specimen *specimen = load("Filter");

	(void)state;
	poke(specimen, frame_of_kind(specimen, RS_CLR_THROW_FRAME), 99, RS_WORD);
	assert_one_doubted(specimen, "a record of an unknown kind");
}

static void a_call_of_no_known_method(void **state)
{
	struct specimen *specimen = load("Compile");

	(void)state;
	poke(specimen, frame_of_kind(specimen, RS_CLR_PRESTUB_FRAME) + 24, 8, RS_WORD);
	assert_one_doubted(specimen, "part of thread");
}

static void a_call_through_no_known_cell(void **state)
{
	struct specimen *specimen = load("Bind");

	(void)state;
	poke(specimen, frame_of_kind(specimen, RS_CLR_EXTERNAL_FRAME) + 40, 8, RS_WORD);
	assert_one_doubted(specimen, "of unknown layout");
}

static void a_method_without_gc_info(void **state)
{
	struct specimen *specimen = load("Variables");
	uint64_t header = rs_clr_word(specimen->clr, method(specimen, 2)->code.start - RS_WORD);

	(void)state;
	set(specimen, header, RS_CLR_HEADER_GCINFO, 8);
	assert_one_doubted(specimen, "missing or make no sense");
}

static void a_return_address_that_the_runtime_has_replaced(void **state)
{
	struct specimen *specimen = load("Variables");
	struct rs_symbol function;

	(void)state;
	assert_true(rs_modules_symbol(specimen->subject.modules,
				      specimen->stack.captured->context.general.rip, &function));
	poke(specimen, method(specimen, 1)->caller_sp - RS_WORD, function.start, RS_WORD);
	assert_one_doubted(specimen, "all of thread");
}

static void an_exception_that_names_no_funclet(void **state)
{
	struct specimen *specimen = load("Catch");

	(void)state;
	poke(specimen,
	     rs_clr_get(specimen->clr, specimen->stack.thread, RS_CLR_THREAD_EXCEPTION) + 536, 0,
	     RS_WORD);
	assert_one_doubted(specimen, "handling an exception");
}

static void a_broken_chain_of_protected_variables(void **state)
{
	struct specimen *specimen = load("Compile");

	(void)state;
	poke(specimen, specimen->stack.thread + 688, 0, RS_WORD);
	assert_one_doubted(specimen, "all of thread");
}

static void a_thread_in_the_runtime(void **state)
{
	struct specimen *specimen = load("Dispatch");

	(void)state;
	set(specimen, specimen->stack.thread, RS_CLR_THREAD_COOPERATIVE, 1);
	assert_one_doubted(specimen, "in the runtime's own code");
	assert_int_equal(specimen->spoilt.roots.unlucky_threads, 1);
}

/* The thread is made to stand within the call that its second method waits in. */
static void a_thread_between_safe_points(void **state)
{
	struct specimen *specimen = load("Variables");
	const struct rs_activation *at = &method(specimen, 2)->activation;
	struct rs_thread *thread = specimen->image.threads.at +
				   (specimen->stack.captured - specimen->image.threads.at);
	struct user_regs_struct *r = &thread->context.general;
	unsigned long long *const saved[] = {
		&r->rbx, &r->rbp, &r->r12, &r->r13, &r->r14, &r->r15
	};

	(void)state;
	for (size_t i = 0; i < RS_COUNT(saved); i++)
		*saved[i] = at->registers[i].value;
	r->rip = at->pc - 6;
	r->rsp = at->sp;
	set(specimen, specimen->stack.thread, RS_CLR_THREAD_COOPERATIVE, 1);
	set(specimen, specimen->stack.thread, RS_CLR_THREAD_FRAME, UINT64_MAX);
	assert_one_doubted(specimen, "between safe points");
}

static void a_collection_in_progress(void **state)
{
	struct specimen *specimen = load("Spin");
	struct rs_clr *clr = specimen->clr;
	uint64_t variables = rs_clr_word(clr, rs_clr_word(clr, clr->dac_table + 19 * RS_WORD));

	(void)state;
	poke(specimen, rs_clr_global(clr, RS_CLR_SUSPENDING_THREAD), specimen->stack.thread,
	     RS_WORD);
	assert_false(rs_clr_is_collecting(clr));
	poke(specimen, rs_clr_global(clr, RS_CLR_SUSPENDING_THREAD), 0, RS_WORD);
	poke(specimen, rs_clr_word(clr, variables + 192), 1, sizeof(uint32_t));
	assert_all_doubted(rescan(specimen, "collection-in-progress", "try again"));
	assert_false(specimen->spoilt.roots.notes.incomplete);
}

static void handles_of_another_layout(void **state)
{
	struct specimen *specimen = load("Spin");
	uint64_t slot = find_root(specimen, RS_CLR_IN_HANDLE, "Box<Strong>")->slot;

	(void)state;
	poke(specimen, rs_align_down(slot, 64 * RS_KIB) + 2006, 0, RS_WORD);
	assert_missing(specimen, "handles-unread");
}

/* Makes the block of handles around the slot one of short weak handles. */
static void weaken_block(struct specimen *specimen, uint64_t slot)
{
	uint64_t segment = rs_align_down(slot, 64 * RS_KIB);

	poke(specimen, segment + 1560 + (slot - segment - 4096) / 512, 0, 1);
}

static void dependent_handles_without_second_words(void **state)
{
	struct specimen *specimen = load("Spin");

	(void)state;
	weaken_block(specimen, find_root(specimen, RS_CLR_DEPENDENT, "Box<Secondary>")->slot);
	assert_missing(specimen, "handles-unread");
}

static uint64_t finalizer_queue(struct rs_clr *clr)
{
	return rs_clr_word(clr, rs_clr_collector_variable(clr, RS_CLR_GC_FINALIZER_QUEUE));
}

static void a_finalizer_queue_out_of_order(void **state)
{
	struct specimen *specimen = load("Spin");

	(void)state;
	poke(specimen, finalizer_queue(specimen->clr) + 5 * RS_WORD, RS_WORD, RS_WORD);
	assert_missing(specimen, "finalizers-unread");
	assert_true(specimen->spoilt.roots.unsettled);
}

static void a_finalizer_queue_that_is_being_enlarged(void **state)
{
	struct specimen *specimen = load("Spin");
	uint64_t queue = finalizer_queue(specimen->clr);

	(void)state;
	poke(specimen, queue + 8 * RS_WORD, RS_PAGE, RS_WORD);    /* the end of its array */
	poke(specimen, queue + 10 * RS_WORD, 0, sizeof(int32_t)); /* its lock */
	const struct rs_clr_roots *roots = rescan(specimen, "", "");

	assert_false(roots->notes.incomplete);
	assert_false(
		has_root(roots, find_root(specimen, RS_CLR_AWAITS_FINALIZER, "Critical"), true));
}

static void a_keeper_without_a_handle(void **state)
{
	struct specimen *specimen = load("Spin");

	(void)state;
	weaken_block(
		specimen,
		find_root(specimen, RS_CLR_KEEPS_CODE, "System.Reflection.LoaderAllocator")->slot);
	assert_missing(specimen, "collectible-unread");
}

static void collectible_code_that_the_walk_does_not_reach(void **state)
{
	struct specimen *specimen = load("MethodContext");

	(void)state;
	poke(specimen, frame_of_kind(specimen, RS_CLR_INLINED_CALL_FRAME), 99, RS_WORD);
	assert_one_doubted(specimen, "all of thread");
	assert_contains(message_of(&specimen->spoilt.roots.notes, "collectible-assumed"), "in use");
}

/* Only the Thread has the address to which the dynamic method's callee returns. */
static void a_dynamic_method_behind_a_replaced_return_address(void **state)
{
	struct specimen *specimen = load("Dynamic");
	const struct rs_activation *emitted = NULL;

	(void)state;
	for (size_t i = 0; !emitted; i++)
		if (strcmp(rs_clr_method_name(specimen->clr, method(specimen, i)->code.method),
			   "Made") == 0)
			emitted = &method(specimen, i)->activation;
	poke(specimen, specimen->stack.thread + 152, emitted->pc, RS_WORD);
	poke(specimen, emitted->sp - RS_WORD, RS_WORD, RS_WORD);
	assert_one_doubted(specimen, "all of thread");
}

static void another_release(void **state)
{
	static const char version[] = "\"ExecutionManager\":2";
	struct specimen *specimen = load("Spin");
	const struct rs_memory *memory = &specimen->image.memory;

	(void)state;
	for (const struct rs_extent *run = memory->at; run < rs_array_end(memory); run++) {
		char *text = run->bytes ? memmem(run->bytes, rs_range_size(run->range), version,
						 strlen(version))
					: NULL;

		if (text)
			text[strlen(version) - 1] = '3';
	}
	const struct rs_clr_roots *roots = rescan(specimen, "runtime-unread", "not .NET 10");

	assert_all_doubted(roots);
	assert_true(roots->notes.incomplete);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(a_frame_of_an_unknown_kind),
		live_test(a_call_of_no_known_method),
		live_test(a_call_through_no_known_cell),
		live_test(a_method_without_gc_info),
		live_test(a_return_address_that_the_runtime_has_replaced),
		live_test(an_exception_that_names_no_funclet),
		live_test(a_broken_chain_of_protected_variables),
		live_test(a_thread_in_the_runtime),
		live_test(a_thread_between_safe_points),
		live_test(a_collection_in_progress),
		live_test(handles_of_another_layout),
		live_test(dependent_handles_without_second_words),
		live_test(a_finalizer_queue_out_of_order),
		live_test(a_finalizer_queue_that_is_being_enlarged),
		live_test(a_keeper_without_a_handle),
		live_test(collectible_code_that_the_walk_does_not_reach),
		live_test(a_dynamic_method_behind_a_replaced_return_address),
		live_test(another_release),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
