#include "tests/fuzz/specimen.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "analyser/analysis.h"
#include "libheap/contents/object.h"
#include "libheap/findings/causes.h"
#include "libheap/findings/groups.h"
#include "libheap/runtimes/read.h"
#include "libthread/capture.h"
#include "tests/fuzz/edit.h"
#include "tests/fuzz/fuzz.h"

enum {
	AUDIT = 0x80,       /* in the first byte: it takes ten times as long as a leak check */
	LEAST_FINDING = 16, /* bytes, so that small heaps have findings too */
	MOST_FINDINGS = 256,
};

/* Gives its PID once it is ready. It ends when `*input` is closed. */
static pid_t start_target(const char *const argv[], const char *variable, int *input)
{
	char line[128] = "";
	int in[2];
	int out[2];

	require(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
	pid_t pid = fork();

	if (pid == 0) {
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		execve(argv[0], (char *const *)argv, (char *const[]){ (char *)variable, NULL });
		_exit(1);
	}
	close(in[0]);
	close(out[1]);
	FILE *facts = fdopen(out[0], "r");

	while (strcmp(line, "ready\n") != 0)
		require(facts && fgets(line, sizeof line, facts));
	fclose(facts);
	*input = in[1];
	return pid;
}

void specimen_capture(struct specimen *specimen, const char *const argv[], const char *variable)
{
	struct rs_target target;
	const struct rs_capture_plan plan = {
		.target = &target, .max_pause_us = 60 * RS_SECOND, .jobs = 1, .all_memory = true
	};
	struct rs_capture_cost cost = { 0 };
	struct rs_space space = RS_NO_SPACE;
	struct rs_error err;
	int input;
	pid_t pid = start_target(argv, variable, &input);

	if (rs_target_open(&target, pid, pid, 0, &err) < 0 ||
	    rs_capture(&plan, &specimen->image, &space, &cost, &err) < 0)
		fuzz_fail(__FILE__, __LINE__, err.message);
	rs_space_close(&space);
	rs_target_close(&target);
	close(input);
	waitpid(pid, NULL, 0);
	specimen->subject.image = &specimen->image;
}

void specimen_add_sites(struct specimen *specimen, uint64_t start, uint64_t words)
{
	for (uint64_t at = start; at < start + words * RS_WORD; at += RS_WORD)
		if (rs_mirror_word(&specimen->image.mirror, at) != 0)
			require(rs_array_push(&specimen->sites, at));
}

void specimen_add_seeds(size_t index)
{
	uint8_t seed[1 + OPERATIONS * sizeof(struct edit)] = { (uint8_t)index };

	for (size_t k = 0; k < OPERATIONS; k++) {
		struct edit edit = { .site = (uint32_t)(3 * k), .operation = (uint8_t)k };

		memcpy(seed + 1 + k * sizeof edit, &edit, sizeof edit);
		seed[0] |= k + 1 == OPERATIONS ? AUDIT : 0;
		fuzz_add_seed(seed, 1 + (k + 1) * sizeof edit);
	}
}

static struct site site_at(const struct specimen *specimen, uint64_t address)
{
	return (struct site){ address, rs_mirror_word(&specimen->image.mirror, address) };
}

static bool excuses_nothing(void *context, uint64_t start, const struct rs_group_key *key,
			    const struct rs_look *look)
{
	(void)context;
	(void)start;
	(void)key;
	(void)look;
	return false;
}

static int check_row(void *context, const struct rootscan_member *row)
{
	const struct rs_listing *listing = context;

	require(row->outside || row->offset < rs_range_size(listing->object));
	require(listing->contents || (!row->value && !row->text));
	return RS_OK;
}

static void check_contents(struct rs_types *types, uint64_t address)
{
	struct rs_listing listing = { .types = types,
				      .focus = address,
				      .limit = 64,
				      .contents = address / RS_WORD % 4 != 0,
				      .put = check_row,
				      .context = &listing };
	struct rs_object object;
	struct rs_error err;

	if (rs_object_find(&object, types, address, &err) < 0)
		return;
	rs_object_list(&listing, &object);
	/* An object of a runtime has rows for its members, and may have none. */
	require(listing.rows > 0 || types->heap->runtime);
}

static void check_findings(struct rs_analysis *analysis)
{
	uint64_t usage[RS_USES] = { 0 };
	struct rs_inquiry inquiry = rs_analysis_inquiry(analysis, usage, true);
	struct rs_error err;

	inquiry.least_bytes = rs_max(LEAST_FINDING, inquiry.heap->blocks.bytes / MOST_FINDINGS);
	require(rs_usage_measure(usage, inquiry.heap, inquiry.verdicts, &err) == RS_OK);
	require(rs_causes_find(&inquiry, &err) == RS_OK);
	for (size_t i = 0; i < inquiry.findings.count; i++) {
		const struct rs_finding *finding = &inquiry.findings.at[i];

		require(finding->message && finding->advice &&
			!strpbrk(finding->message, "\n\033"));
		require(i == 0 || finding->bytes <= finding[-1].bytes);
	}
}

static struct rs_memory stored;

static bool read_stored(struct rs_store *self, uint64_t address, void *into, size_t length)
{
	(void)self;
	return rs_memory_read(&stored, address, into, length) == length;
}

static void stream(struct rs_image *image)
{
	static struct rs_store store = { .read = read_stored, .grain = RS_PAGE };

	stored = image->memory;
	image->memory = (struct rs_memory){ 0 };
	image->room = RS_MIB;
	require(rs_image_stream(image, &stored, &store));
}

/* In a process of its own, since types last as long as theirs, which is the analyser's way. */
static void check_audit(const struct rs_subject *subject, uint64_t shown, bool streamed)
{
	pid_t child = fork();
	int status;

	if (child != 0) {
		/* The alarm of libFuzzer interrupts it. */
		require(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
		return;
	}
	struct rs_analysis analysis = { .subject = *subject, .jobs = 1 };
	struct rs_answer answer = { .analysis = &analysis };
	char trail[RS_TRAIL_SIZE];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (streamed)
		stream(subject->image);
	require(rs_answer_need_retention(&answer) == RS_OK);
	for (size_t i = 0; i < analysis.retention.count; i++)
		rs_fold_trail(&analysis.retention, &analysis.owners, &analysis.retention.at[i],
			      trail);
	check_findings(&analysis);
	check_contents(&analysis.types, shown);
	_exit(0);
}

/* False if there is no heap to speak of. */
static bool check_leaks(struct rs_subject *subject)
{
	RS_CLEANUP(rs_heap_free) struct rs_heap heap = { 0 };
	RS_CLEANUP(rs_sources_free) struct rs_sources sources = { 0 };
	RS_CLEANUP(rs_verdicts_free) struct rs_verdicts verdicts = { 0 };
	RS_CLEANUP(rs_groups_free) struct rs_groups groups = { 0 };
	struct rs_error err;
	uint64_t grouped = 0;
	uint64_t unreached = 0;

	require(rs_heap_read(&heap, subject, &err) == RS_OK);
	require(rs_sources_find(&sources, &heap, &err) == RS_OK);
	if (heap.unreadable.code != RS_OK)
		return false;
	require(rs_verdicts_reach(&verdicts, &heap, &(struct rs_links){ 0 }, &sources, 1, NULL,
				  &err) == RS_OK);
	require(rs_groups_add_heads(&groups, &heap, &verdicts.heads, excuses_nothing, NULL, &err) ==
		RS_OK);
	for (size_t i = 0; i < groups.count; i++)
		grouped += groups.at[i]->blocks + groups.at[i]->held_blocks;
	for (size_t rank = 0; rank < heap.blocks.count; rank++)
		unreached += verdicts.states[rank] != RS_STATE_REACHABLE;
	require(grouped + verdicts.garbage_blocks == unreached);
	return true;
}

void specimen_check(struct specimen *specimens, size_t count, const uint8_t *data, size_t size)
{
	struct changes changes = { 0 };
	struct edit edit;
	uint64_t shown = 0;

	if (size == 0)
		return;
	struct specimen *specimen = &specimens[data[0] % AUDIT % count];

	for (size_t at = 1; at + sizeof edit <= size && changes.count < MOST_EDITS;
	     at += sizeof edit) {
		memcpy(&edit, data + at, sizeof edit);
		uint64_t address = specimen->sites.at[edit.site % specimen->sites.count] +
				   (uint64_t)(edit.words_away % 8) * RS_WORD;
		uint64_t other = specimen->sites.at[edit.other_site % specimen->sites.count];
		uint64_t *place = (void *)rs_memory_view(&specimen->image.memory, address, RS_WORD);

		if (!place || (const void *)place != rs_mirror_at(&specimen->image.mirror, address))
			continue;
		shown = address;
		change(&changes, place,
		       edited(&edit, site_at(specimen, address), site_at(specimen, other)));
	}
	if (check_leaks(&specimen->subject) && (data[0] & AUDIT))
		check_audit(&specimen->subject, shown, changes.count % 2 == 0);
	undo(&changes);
}
