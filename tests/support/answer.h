/* Whole answers of librootscan, kept for a test to search. */
#pragma once

#include "base/array.h"
#include "protocol/rootscan.h"

#define ANSWER_RECORDS(type)       \
	struct {                   \
		RS_ARRAY_OF(type); \
	}

struct answer {
	ANSWER_RECORDS(struct rootscan_thread) threads;
	ANSWER_RECORDS(struct rootscan_stack) stacks;
	ANSWER_RECORDS(struct rootscan_frame) frames;
	ANSWER_RECORDS(struct rootscan_root) roots;
	ANSWER_RECORDS(struct rootscan_block) blocks;
	ANSWER_RECORDS(struct rootscan_note) notes;
	struct rootscan_summary summary;
};

/* Options of the library with their size set: OPTIONS(roots, .flags = ROOTSCAN_ASK_FRAMES). */
#define OPTIONS(kind, ...)                                                                \
	(&(struct rootscan_##kind##_opts){ .size = sizeof(struct rootscan_##kind##_opts), \
					   __VA_ARGS__ })

/* Until the test ends, an answer may be incomplete with a note of this code. */
void allow_gap(const char *code);

/* Reads up to the summary, by poll if the client does not block. As everything here that gives an
 * answer, it fails the test if the answer is incomplete in a way that was not allowed. */
const struct answer *read_answer(struct rootscan_client *client);

/* A new private connection with an image of `pid`. */
struct rootscan_client *captured(pid_t pid, const struct rootscan_capture_opts *opts);

const struct answer *ask_threads(struct rootscan_client *client,
				 const struct rootscan_threads_opts *opts);
const struct answer *ask_roots(struct rootscan_client *client,
			       const struct rootscan_roots_opts *opts);

/* Captures `pid` and asks for its roots and frames. */
const struct answer *scan_with(struct rootscan_client *client, pid_t pid);
const struct answer *scan(pid_t pid);

/* In every state. */
const struct answer *ask_blocks(struct rootscan_client *client);

/* Captures all memory of `pid`, and asks for its blocks. */
const struct answer *scan_heap(struct rootscan_client *client, pid_t pid);

/* Each gives the first match, or NULL. A `tid` is as wide as the numbers of a target's facts. */
const struct rootscan_root *find_root(const struct answer *answer, uint64_t tid, uint64_t value);
const struct rootscan_root *find_root_at(const struct answer *answer, uint64_t slot);
const struct rootscan_frame *find_frame(const struct answer *answer, uint64_t tid,
					const char *function);
const struct rootscan_stack *find_stack(const struct answer *answer, uint64_t tid, uint32_t kind);
const struct rootscan_block *find_block(const struct answer *answer, uint64_t address);
const struct rootscan_note *find_note(const struct answer *answer, const char *code);

/* The thread, which must be there. */
const struct rootscan_thread *thread_in(const struct answer *answer, uint64_t tid);

/* The thread's functions, innermost first, each followed by a space. */
const char *call_chain(const struct answer *answer, uint64_t tid);

/* Shows the notes if it is not. */
void assert_complete(const struct answer *answer);

/* The note of this code, which must make the answer incomplete. */
const struct rootscan_note *gap_in(const struct answer *answer, const char *code);

struct target;

/* Each "root" of the target is among its thread's roots, and no "decoy" is. */
void assert_declared_roots(const struct answer *answer, const struct target *target);
