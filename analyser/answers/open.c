/* The answer to OPEN. */
#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "analyser/analysis.h"
#include "libimage/elf/module_files.h"
#include "librecord/read.h"

/* A core has no checksums. Damage to its notes or to an ELF header shows as a module that must be
 * there and is not. */
static void note_lost_modules(const struct rs_subject *subject)
{
	struct rs_image *image = subject->image;
	const struct rs_module *loader =
		rs_modules_find(subject->modules, rs_image_auxv(image, AT_BASE));
	bool has_libc =
		rs_image_auxv(image, AT_BASE) == 0 || (loader && strstr(loader->name, "musl"));

	for (size_t i = 0; loader && i < rs_modules_count(subject->modules); i++)
		has_libc |= RS_BEGINS(rs_modules_at(subject->modules, i)->name, "libc.", "libc-");
	if (has_libc && rs_modules_find(subject->modules, rs_image_auxv(image, AT_PHDR)))
		return;
	rs_notes_gap(&image->notes, "core-damaged", 0, 0,
		     "the core is damaged or filtered: the %s cannot be found in it; get another "
		     "copy, or write 0x3f to /proc/PID/coredump_filter first",
		     has_libc ? "program" : "C library");
}

static int note_missing_binaries(struct rs_answer *answer)
{
	struct rs_subject *subject = &answer->analysis->subject;

	if (rs_subject_open_modules(subject, &answer->err) < 0)
		return answer->err.code;
	note_lost_modules(subject);
	for (size_t i = 0; i < rs_modules_count(subject->modules); i++) {
		const struct rs_module *module = rs_modules_at(subject->modules, i);

		if (module->path[0] == '/' && !rs_module_elf(subject->modules, module))
			rs_notes_remark(&subject->image->notes, "binary-not-found",
					"%.180s %s, so names and frames may be missing; give the "
					"process's files with --sysroot",
					module->path,
					module->build_id_size
						? "is not there with the core's build id"
						: "has no build id to check");
	}
	return RS_OK;
}

static bool is_selected(const struct rootscan_open_opts *opts, pid_t tid)
{
	for (size_t i = 0; i < opts->thread_count; i++)
		if (opts->threads[i] == tid)
			return true;
	return false;
}

static int select_threads(struct rs_image *image, const struct rootscan_open_opts *opts,
			  struct rs_error *err)
{
	size_t kept = 0;

	for (size_t i = 0; i < opts->thread_count; i++)
		if (!rs_image_thread(image, opts->threads[i]))
			return rs_fail(err, RS_ENOPROCESS,
				       "the file has no thread %d; `rootscan threads` lists those "
				       "that it has",
				       opts->threads[i]);
	for (size_t i = 0; i < image->threads.count; i++)
		if (is_selected(opts, image->threads.at[i].tid))
			image->threads.at[kept++] = image->threads.at[i];
	image->threads.count = kept;
	/* What only the other threads hold would look leaked. */
	image->all_memory = false;
	return RS_OK;
}

static int open_scratch(void *context)
{
	return rs_answer_get_file(context, RS_NEED_SCRATCH);
}

int rs_answer_open(struct rs_answer *answer, const struct rootscan_open_opts *opts)
{
	struct rs_analysis *analysis = answer->analysis;
	struct rs_image *image = analysis->subject.image;
	RS_AUTO_CLOSE int fd = rs_answer_get_file(answer, RS_NEED_INPUT);
	const struct rs_file_plan plan = { .fd = fd,
					   .room = image->room,
					   .jobs = analysis->jobs,
					   .progress = &analysis->progress,
					   .open_scratch = open_scratch,
					   .context = answer };
	struct rs_file_facts facts;

	if (fd < 0 || rs_file_read(&plan, image, &facts, &answer->err) < 0)
		return answer->err.code;
	analysis->some_threads = opts->thread_count > 0;
	if (opts->thread_count > 0 && select_threads(image, opts, &answer->err) < 0)
		return answer->err.code;
	/* A recording answers alike everywhere, unless more is asked for. */
	if (facts.recording && !(opts->flags & ROOTSCAN_OPEN_DEBUG_FILES))
		image->source = NULL;
	if (!facts.recording && note_missing_binaries(answer) < 0)
		return answer->err.code;
	snprintf(analysis->content_hash, sizeof analysis->content_hash, "%016" PRIx64,
		 facts.content_hash);
	analysis->capture =
		(struct rootscan_summary){ .pid = image->pid,
					   .name = image->name,
					   .snapshot = facts.provenance.snapshot,
					   .pause_us = facts.provenance.pause_us,
					   .stops = facts.provenance.stops,
					   .copied_bytes = facts.provenance.copied_bytes,
					   .threads = image->threads.count,
					   .restarted_waits = facts.provenance.restarted_waits,
					   .interrupted_waits = facts.provenance.interrupted_waits,
					   .origin = facts.recording ? "recording" : "core",
					   .content_hash = analysis->content_hash };
	rs_answer_begin(answer, analysis);
	return RS_OK;
}
