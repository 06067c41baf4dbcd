#include "tests/support/answer.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "tests/support/daemon.h"
#include "tests/support/target.h"
#include "tests/support/test.h"

struct allowed_gap {
	const char *code;
	const struct allowed_gap *earlier;
};

static const struct allowed_gap *allowed_gaps;

static void forbid_gap(void *gap)
{
	allowed_gaps = ((const struct allowed_gap *)gap)->earlier;
}

void allow_gap(const char *code)
{
	struct allowed_gap *gap = defer(forbid_gap, allocate(sizeof *gap));

	*gap = (struct allowed_gap){ code, allowed_gaps };
	allowed_gaps = gap;
}

static void assert_gaps_among(const struct answer *answer, const struct allowed_gap *allowed)
{
	bool has_gap = false;

	for (size_t i = 0; i < answer->notes.count; i++) {
		const struct rootscan_note *note = &answer->notes.at[i];
		const struct allowed_gap *gap = allowed;

		if (!note->incomplete)
			continue;
		while (gap && strcmp(gap->code, note->code) != 0)
			gap = gap->earlier;
		if (!gap)
			fail_msg("the answer is incomplete: %s: %s", note->code, note->message);
		has_gap = true;
	}
	assert_int_equal(answer->summary.complete, !has_gap);
}

static void free_answer(void *object)
{
	struct answer *answer = object;

	rs_array_free(&answer->threads);
	rs_array_free(&answer->stacks);
	rs_array_free(&answer->frames);
	rs_array_free(&answer->roots);
	rs_array_free(&answer->blocks);
	rs_array_free(&answer->notes);
}

static void keep_text(const char **text)
{
	assert_non_null(*text);
	*text = **text ? defer(free, strdup(*text)) : "";
}

static void keep_thread(struct answer *answer, struct rootscan_thread thread)
{
	size_t size = thread.register_count * sizeof *thread.registers;

	keep_text(&thread.name);
	thread.registers = size ? memcpy(allocate(size), thread.registers, size) : NULL;
	assert_true(rs_array_push(&answer->threads, thread));
}

static void keep_frame(struct answer *answer, struct rootscan_frame frame)
{
	keep_text(&frame.function);
	keep_text(&frame.module);
	assert_true(rs_array_push(&answer->frames, frame));
}

static void keep_root(struct answer *answer, struct rootscan_root root)
{
	keep_text(&root.register_name);
	keep_text(&root.function);
	keep_text(&root.module);
	keep_text(&root.symbol);
	assert_true(rs_array_push(&answer->roots, root));
}

static void keep_note(struct answer *answer, struct rootscan_note note)
{
	keep_text(&note.code);
	keep_text(&note.message);
	assert_true(rs_array_push(&answer->notes, note));
}

static void keep_summary(struct answer *answer, struct rootscan_summary summary)
{
	keep_text(&summary.name);
	keep_text(&summary.snapshot);
	keep_text(&summary.kernel);
	keep_text(&summary.allocator);
	answer->summary = summary;
}

static void keep(struct answer *answer, const struct rootscan_record *record)
{
	assert_null(answer->summary.name); /* nothing follows the summary */
	switch (record->type) {
	case ROOTSCAN_RECORD_THREAD:
		keep_thread(answer, *record->thread);
		break;
	case ROOTSCAN_RECORD_STACK:
		assert_true(rs_array_push(&answer->stacks, *record->stack));
		break;
	case ROOTSCAN_RECORD_FRAME:
		keep_frame(answer, *record->frame);
		break;
	case ROOTSCAN_RECORD_ROOT:
		keep_root(answer, *record->root);
		break;
	case ROOTSCAN_RECORD_BLOCK:
		assert_true(rs_array_push(&answer->blocks, *record->block));
		break;
	case ROOTSCAN_RECORD_NOTE:
		keep_note(answer, *record->note);
		break;
	case ROOTSCAN_RECORD_SUMMARY:
		keep_summary(answer, *record->summary);
		break;
	default:
		break;
	}
}

const struct answer *read_answer(struct rootscan_client *client)
{
	struct answer *answer = defer(free_answer, allocate(sizeof *answer));
	struct pollfd daemon = { .fd = rootscan_fd(client), .events = POLLIN };
	const struct rootscan_record *record;

	for (int status; (status = rootscan_next(client, &record)) != 0;) {
		if (status == ROOTSCAN_EAGAIN) {
			assert_int_equal(poll(&daemon, 1, PATIENCE_US / RS_MILLISECOND), 1);
		} else {
			assert_status(client, status, 1);
			keep(answer, record);
		}
	}
	assert_non_null(answer->summary.name);
	assert_gaps_among(answer, allowed_gaps);
	return answer;
}

struct rootscan_client *captured(pid_t pid, const struct rootscan_capture_opts *opts)
{
	struct rootscan_client *client = connect_private();

	assert_ok(client, rootscan_capture(client, pid, opts));
	return client;
}

const struct answer *ask_threads(struct rootscan_client *client,
				 const struct rootscan_threads_opts *opts)
{
	assert_ok(client, rootscan_ask_threads(client, opts));
	return read_answer(client);
}

const struct answer *ask_roots(struct rootscan_client *client,
			       const struct rootscan_roots_opts *opts)
{
	assert_ok(client, rootscan_ask_roots(client, opts));
	return read_answer(client);
}

const struct answer *scan_with(struct rootscan_client *client, pid_t pid)
{
	assert_ok(client, rootscan_capture(client, pid, NULL));
	return ask_roots(client, OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES));
}

const struct answer *scan(pid_t pid)
{
	return scan_with(connect_private(), pid);
}

const struct answer *ask_blocks(struct rootscan_client *client)
{
	const uint64_t all = ROOTSCAN_STATE_BIT(ROOTSCAN_STATE_SUPPRESSED + 1) - 1;

	assert_ok(client, rootscan_ask_leaks(client, OPTIONS(leaks, .block_states = all)));
	return read_answer(client);
}

const struct answer *scan_heap(struct rootscan_client *client, pid_t pid)
{
	assert_ok(client, rootscan_capture(client, pid,
					   OPTIONS(capture, .flags = ROOTSCAN_CAPTURE_ALL_MEMORY)));
	return ask_blocks(client);
}

const struct rootscan_block *find_block(const struct answer *answer, uint64_t address)
{
	for (size_t i = 0; i < answer->blocks.count; i++)
		if (answer->blocks.at[i].address == address)
			return &answer->blocks.at[i];
	return NULL;
}

const struct rootscan_root *find_root(const struct answer *answer, uint64_t tid, uint64_t value)
{
	for (size_t i = 0; i < answer->roots.count; i++)
		if (answer->roots.at[i].tid == (pid_t)tid && answer->roots.at[i].value == value)
			return &answer->roots.at[i];
	return NULL;
}

const struct rootscan_root *find_root_at(const struct answer *answer, uint64_t slot)
{
	for (size_t i = 0; i < answer->roots.count; i++)
		if (answer->roots.at[i].slot == slot)
			return &answer->roots.at[i];
	return NULL;
}

const struct rootscan_frame *find_frame(const struct answer *answer, uint64_t tid,
					const char *function)
{
	for (size_t i = 0; i < answer->frames.count; i++)
		if (answer->frames.at[i].tid == (pid_t)tid &&
		    strcmp(answer->frames.at[i].function, function) == 0)
			return &answer->frames.at[i];
	return NULL;
}

const struct rootscan_stack *find_stack(const struct answer *answer, uint64_t tid, uint32_t kind)
{
	for (size_t i = 0; i < answer->stacks.count; i++)
		if (answer->stacks.at[i].tid == (pid_t)tid && answer->stacks.at[i].kind == kind)
			return &answer->stacks.at[i];
	return NULL;
}

const struct rootscan_note *find_note(const struct answer *answer, const char *code)
{
	for (size_t i = 0; i < answer->notes.count; i++)
		if (strcmp(answer->notes.at[i].code, code) == 0)
			return &answer->notes.at[i];
	return NULL;
}

const struct rootscan_thread *thread_in(const struct answer *answer, uint64_t tid)
{
	for (size_t i = 0; i < answer->threads.count; i++)
		if (answer->threads.at[i].tid == (pid_t)tid)
			return &answer->threads.at[i];
	fail_msg("the answer lacks thread %" PRIu64, tid);
	return NULL;
}

const char *call_chain(const struct answer *answer, uint64_t tid)
{
	const char *chain = "";

	for (size_t i = 0; i < answer->frames.count; i++)
		if (answer->frames.at[i].tid == (pid_t)tid)
			chain = format("%s%s ", chain, answer->frames.at[i].function);
	return chain;
}

void assert_complete(const struct answer *answer)
{
	assert_gaps_among(answer, NULL);
}

const struct rootscan_note *gap_in(const struct answer *answer, const char *code)
{
	const struct rootscan_note *note = find_note(answer, code);

	if (!note || !note->incomplete)
		fail_msg("no note %s makes the answer incomplete", code);
	return note;
}

void assert_declared_roots(const struct answer *answer, const struct target *target)
{
	for (size_t i = 0; i < target->facts.count; i++) {
		const struct fact *fact = &target->facts.at[i];
		bool found = find_root(answer, fact->first, fact->second);

		if (strcmp(fact->kind, found ? "decoy" : "root") == 0)
			fail_msg("fact %zu, %s %" PRIu64 " %#" PRIx64 ", is %s", i, fact->kind,
				 fact->first, fact->second, found ? "a root" : "missed");
	}
}
