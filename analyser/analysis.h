/* What the analyser knows of its image, and one answer in the making. */
#pragma once

#include <stdint.h>

#include "analyser/dotnet.h"
#include "analyser/questions.h"
#include "base/error.h"
#include "libheap/findings/finding.h"
#include "libheap/sites/backtraces.h"
#include "libscan/stacks.h"
#include "protocol/analyser_link.h"

enum rs_stage {
	RS_STAGE_IMAGE,
	RS_STAGE_HEAP,
	RS_STAGE_SOURCES,
	RS_STAGE_VERDICTS,
	RS_STAGE_OWNERS,
	RS_STAGE_DRAFT,
	RS_STAGE_GRAPH,
	RS_STAGE_RETENTION
};

struct rs_analysis {
	struct rs_subject subject;
	const struct rs_handover *handover;
	struct rootscan_summary capture; /* what every summary says of the capture */
	struct rs_progress progress;
	size_t jobs;                   /* the most threads to work on */
	struct rs_image_source source; /* the tracer, and through it the client */
	char content_hash[17];
	bool held;         /* the capture began a hold */
	bool some_threads; /* only those that were selected are in the image */
	struct rs_dotnet dotnet;
	struct rs_thread_stacks stacks; /* as the capture was judged to have them; or empty */

	enum rs_stage stage; /* how many of these have been worked out */
	struct rs_heap heap;
	struct rs_heap no_blocks; /* what `types` describes if that heap is unreadable */
	struct rs_sources sources;
	struct rs_links links; /* from the verdicts, until they become the graph */
	struct rs_verdicts verdicts;
	struct rs_types types;
	struct rs_owners owners;
	struct rs_digraph graph;
	struct rs_retention retention;
	struct rs_backtraces *backtraces; /* or NULL */
};

struct rs_answer {
	struct rs_analysis *analysis;
	/* Both start as the capture's, and are sent when the answering function has succeeded. */
	struct rs_notes notes;
	struct rootscan_summary summary;
	struct rs_error err; /* sent instead if it fails */
};

struct rs_image_source rs_remote_source(struct rs_channel *link);

/* Takes the image that RS_LINK_RENEW brings. After a failure, no question can be answered. */
int rs_analysis_renew(struct rs_analysis *analysis, const struct rs_message *message,
		      struct rs_error *err);

void rs_answer_begin(struct rs_answer *answer, struct rs_analysis *analysis);

/* Sends the notes and the summary, or the error if `status` is negative. Fails if it cannot. */
int rs_answer_end(struct rs_answer *answer, int status);

/* Queues a record: `body` is the public struct of `type`. */
int rs_answer_put(struct rs_answer *answer, enum rootscan_record_type type, const void *body);

/* A descriptor of the file that the request is about, which the client opens; or a failure. */
int rs_answer_get_file(struct rs_answer *answer, enum rs_need_kind kind);

int rs_analysis_read_heap(struct rs_analysis *analysis, struct rs_error *err);
/* An answer calls one of these, which also gives it the heap's notes. The first puts up with an
 * allocator that cannot be read. */
int rs_answer_need_sources(struct rs_answer *answer);
int rs_answer_need_verdicts(struct rs_answer *answer);
/* Before reachable blocks are named, since local variables give types too. */
int rs_answer_need_owners(struct rs_answer *answer);
int rs_answer_need_graph(struct rs_answer *answer);
int rs_answer_need_retention(struct rs_answer *answer);
/* After the verdicts: sets `backtraces`. */
int rs_answer_need_backtraces(struct rs_answer *answer);
/* After the retention: what findings are made from. */
struct rs_inquiry rs_analysis_inquiry(struct rs_analysis *analysis, const uint64_t *usage,
				      bool contents);

int rs_check_range_order(const struct rootscan_range *ranges, size_t count, struct rs_error *err);

/* Fills in the module, symbol and offset of a root in a global. */
void rs_root_name_global(struct rs_modules *modules, struct rootscan_root *root);
