/* rootscan record */
#include <string.h>

#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/arguments/options.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/session/record_file.h"
#include "cli/session/session.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

/* The answer is kept until the file is whole: a slow reader must not prolong a hold. */
struct outcome {
	RS_ARRAY_OF(struct rootscan_note);
	struct rootscan_summary summary;
	struct words strings; /* of both */
};

static void keep_string(struct outcome *outcome, const char **text)
{
	*text = strdup(*text);
	need_memory(*text && rs_array_push(&outcome->strings, *text));
}

static void keep(const struct rootscan_record *record, void *view)
{
	struct outcome *outcome = view;

	if (record->type == ROOTSCAN_RECORD_NOTE) {
		struct rootscan_note note = *record->note;

		keep_string(outcome, &note.code);
		keep_string(outcome, &note.message);
		need_memory(rs_array_push(outcome, note));
	} else if (record->type == ROOTSCAN_RECORD_SUMMARY) {
		struct rootscan_summary *summary = &outcome->summary;

		*summary = *record->summary;
		summary->kernel = summary->allocator = summary->runtime = "";
		keep_string(outcome, &summary->name);
		keep_string(outcome, &summary->snapshot);
		keep_string(outcome, &summary->origin);
		keep_string(outcome, &summary->content_hash);
	}
}

static void free_outcome(struct outcome *outcome)
{
	for (size_t i = 0; i < outcome->strings.count; i++)
		free((void *)(uintptr_t)outcome->strings.at[i]);
	rs_array_free(&outcome->strings);
	rs_array_free(outcome);
}

static void show(const struct outcome *outcome, const struct settings *settings)
{
	void (*show_record)(const struct rootscan_record *, void *) =
		settings->json ? show_json : show_text;
	struct text_view view = { 0 };

	for (size_t i = 0; i < outcome->count; i++)
		show_record(&(struct rootscan_record){ .type = ROOTSCAN_RECORD_NOTE,
						       .note = &outcome->at[i] },
			    &view);
	show_record(&(struct rootscan_record){ .type = ROOTSCAN_RECORD_SUMMARY,
					       .summary = &outcome->summary },
		    &view);
	if (settings->json)
		return;
	put_string("Wrote ");
	text_size(outcome->summary.written_bytes);
	put_string(" to ");
	text_escape(stdout, strcmp(settings->output_path, "-") == 0 ? "standard output"
								    : settings->output_path);
	put_string(".\n");
}

static enum exit_status record(struct rootscan_client *client, const struct settings *settings,
			       const struct target *target, struct new_file *file)
{
	RS_CLEANUP(free_outcome) struct outcome outcome = { 0 };
	enum exit_status status = settings->stream ? session_suspend(client, settings, target->pid)
						   : session_image(client, settings, target);

	if (status != EXIT_DONE)
		return status;
	status = record_write(client, settings, file, keep, &outcome);
	if (status != EXIT_DONE && status != EXIT_INCOMPLETE)
		return status;
	/* A hold that ended early would leave pages of different moments. */
	if (settings->stream &&
	    session_outcome(client, rootscan_resume(client, &outcome.summary.pause_us)) !=
		    EXIT_DONE)
		return EXIT_FAILED;
	if (is_standard_output(file->name))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (new_file_outcome(file, new_file_commit(file)) != EXIT_DONE)
		return EXIT_FAILED;
	show(&outcome, settings);
	return status;
}

/* What is wrong with the options together, or NULL. */
static const char *contradiction(const struct settings *settings)
{
	if (!settings->output_path)
		return "the file is missing; write `rootscan record PID -o FILE`";
	if (settings->stream && settings->only.given)
		return "--stream is for all memory, and --only roots copies little; leave one out";
	return NULL;
}

static enum exit_status run(const struct settings *settings)
{
	const char *problem = contradiction(settings);
	struct rootscan_client *client = NULL;
	struct new_file file;
	struct target target;

	if (problem)
		return fail(EXIT_USAGE, "%s", problem);
	enum exit_status status = target_parse(settings->operands.at[0], &target);

	if (status == EXIT_DONE)
		status = target_check_options(settings, &target, 1);
	if (status != EXIT_DONE)
		return status;
	status = new_file_open_binary(&file, settings->output_path);
	if (status == EXIT_DONE && settings->stream && file.is_stream &&
	    !S_ISREG(file.place.file.st_mode))
		status = fail(EXIT_USAGE,
			      "%s is not a regular file, and its reader could keep the process "
			      "stopped; give --stream a file",
			      file.name);
	if (status == EXIT_DONE)
		status = session_connect_for(settings, &target, &client);
	if (status == EXIT_DONE)
		status = record(client, settings, &target, &file);
	rootscan_close(client);
	new_file_close(&file);
	return status;
}

const struct command record_command = {
	.name = "record",
	.operands = "TARGET -o FILE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "a file to ask later, anywhere",
	.description =
		"Writes a recording: a core file that every command takes in place of a process,\n"
		"without privilege or the program's binaries. It holds the process's secrets, so\n"
		"only you can read it. TARGET is the id of a process, or a core file to convert.\n",
	.option_groups = OPTIONS_RECORD | OPTIONS_CAPTURE | OPTIONS_DAEMON,
	.reads_heap = true,
	.examples =
		(const struct example[]){
			{ "4242 -o app.core.zst", "Keep process 4242 as it is now" },
			{ "4242 -o app.core --only roots", "Enough for threads and roots" },
			{ "4242 -o app.core --stream --max-pause 1min",
			  "A process that is larger than free memory" },
			{ "4242 -o app.core --stream --snapshot fork",
			  "The same, with a short pause" },
			{ NULL, NULL },
		},
	.run = run,
};
