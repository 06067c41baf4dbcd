/* rootscan record */
#include <string.h>

#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/output/text.h"
#include "cli/session/record_file.h"
#include "cli/session/session.h"
#include "cli/show/audit.h"
#include "cli/show/json.h"
#include "cli/show/text.h"

static struct {
	struct choice only;
	bool stream;
} given;

static const struct option_spec option_rows[] = {
	{ "output", KIND_PATH, &settings.output_path, "FILE", .letter = 'o',
	  .help = "the recording; compressed if it ends in .zst" },
	{ "only", KIND_CHOICE, &given.only, "roots",
	  .help = "keep only what threads and roots read" },
	{ "stream", KIND_FLAG, &given.stream,
	  .help = "write while the process is stopped: a longer\npause, but no copy in memory" },
};

static const struct option_group options = OPTION_GROUP("Recording", option_rows);

/* The answer is kept until the file is whole: a slow reader must not prolong a hold. */
static struct audit outcome;

static void show(void)
{
	void (*show_record)(const struct rootscan_record *, void *) =
		settings.json ? show_json : show_text;
	struct text_view view = { 0 };

	for (size_t i = 0; i < outcome.notes.count; i++)
		show_record(&(struct rootscan_record){ .type = ROOTSCAN_RECORD_NOTE,
						       .note = &outcome.notes.at[i] },
			    &view);
	show_record(&(struct rootscan_record){ .type = ROOTSCAN_RECORD_SUMMARY,
					       .summary = &outcome.summary },
		    &view);
	if (!settings.json)
		text_line("Wrote %s to %s.", as_size(outcome.summary.written_bytes).text,
			  strcmp(settings.output_path, "-") == 0 ? "standard output"
								 : settings.output_path);
}

static enum exit_status record(struct rootscan_client *client, const struct target *target,
			       struct new_file *file)
{
	enum exit_status status =
		given.stream ? session_suspend(client, target->pid) : session_image(client, target);

	if (status != EXIT_DONE)
		return status;
	status = record_write(client, file, given.only.given ? ROOTSCAN_RECORDING_ONLY_ROOTS : 0,
			      audit_take, &outcome);
	if (is_failure(status))
		return status;
	/* A hold that ended early would leave pages of different moments. */
	if (given.stream &&
	    session_outcome(client, rootscan_resume(client, &outcome.summary.pause_us)) !=
		    EXIT_DONE)
		return EXIT_FAILED;
	if (is_standard_output(file->name))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (new_file_outcome(file, new_file_commit(file)) != EXIT_DONE)
		return EXIT_FAILED;
	show();
	return status;
}

static enum exit_status run(void)
{
	RS_CLEANUP(new_file_close) struct new_file file = { 0 };
	RS_CLEANUP(session_close) struct rootscan_client *client = NULL;
	struct target target;

	if (!settings.output_path)
		return fail(EXIT_USAGE, "the file is missing; write `rootscan record PID -o FILE`");
	if (given.stream && given.only.given)
		return fail(EXIT_USAGE, "--stream is for all memory, and --only roots copies "
					"little; leave one out");
	settings.capture_flags = given.stream ? ROOTSCAN_CAPTURE_STREAM
				 : given.only.given
					 ? ROOTSCAN_CAPTURE_PRECISE | ROOTSCAN_CAPTURE_CALLS
					 : ROOTSCAN_CAPTURE_ALL_MEMORY;
	enum exit_status status = target_parse(settings.operands.at[0], &target);

	if (status == EXIT_DONE)
		status = target_check_options(&target, 1);
	if (status == EXIT_DONE)
		status = new_file_open_binary(&file, settings.output_path);
	if (status == EXIT_DONE && given.stream && file.is_stream &&
	    !S_ISREG(file.place.file.st_mode))
		status = fail(EXIT_USAGE,
			      "%s is not a regular file, and its reader could keep the process "
			      "stopped; give --stream a file",
			      file.name);
	if (status == EXIT_DONE)
		status = session_connect(&target, &client);
	return status == EXIT_DONE ? record(client, &target, &file) : status;
}

const struct command record_command = {
	.name = "record",
	.operands = "TARGET -o FILE",
	.summary = "a file to ask later, anywhere",
	.description =
		"Writes a recording: a core file that every command takes in place of a process,\n"
		"without privilege or the program's binaries. It holds the process's secrets, so\n"
		"only you can read it. TARGET is the id of a process, or a core file to convert.\n",
	.option_groups = { &options, &capture_options, &daemon_options },
	.purpose = ROOTSCAN_FOR_RECORD,
	.examples = { { "4242 -o app.core.zst", "Keep process 4242 as it is now" },
		      { "4242 -o app.core --only roots", "Enough for threads and roots" },
		      { "4242 -o app.core --stream --max-pause 1min",
			"A process that is larger than free memory" },
		      { "4242 -o app.core --stream --snapshot fork",
			"The same, with a short pause" } },
	.run = run,
};
