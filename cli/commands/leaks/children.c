#include "cli/commands/leaks/children.h"

#include <errno.h>
#include <string.h>

#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/session/unused_rules.h"
#include "cli/show/total.h"

struct gate {
	struct rootscan_client *client;
	const struct question *question;
	struct launch *launch;
	uint64_t most_reports;
	bool text; /* is written */
	struct total total;
	struct inheritances inheritances;
	uint64_t shown;
	uint64_t left_out;
	struct unused_rules unused;

	/* Of the process in hand; its pid is 0 if there is none. */
	struct rootscan_process process;
	char *program;
	char *command;
};

static struct inheritance inheritance;

const struct inheritance *children_inheritance(void)
{
	return &inheritance;
}

static void drop_process(struct gate *gate)
{
	free(gate->program);
	free(gate->command);
	gate->program = gate->command = NULL;
	gate->process.pid = 0;
	rs_array_free(&inheritance.addresses);
}

static void gate_free(struct gate *gate)
{
	drop_process(gate);
	total_free(&gate->total);
	inherited_free(&gate->inheritances);
	unused_rules_free(&gate->unused);
}

static void keep_process(struct gate *gate, const struct rootscan_process *process)
{
	gate->process = *process;
	gate->process.program = gate->program = must_get(strdup(process->program));
	gate->process.command = gate->command = must_get(strdup(process->command));
	inheritance = inherited_take(&gate->inheritances, process->pid);
	if (!(process->flags & ROOTSCAN_PROCESS_FORKED))
		rs_array_free(&inheritance.addresses);
}

static void show(const struct gate *gate, uint32_t type, const void *body)
{
	gate->question->show(&(struct rootscan_record){ .type = type, .body = body },
			     gate->question->view);
}

static void show_note_of(struct gate *gate, const char *code, const char *message, bool incomplete)
{
	gate->total.incomplete |= incomplete;
	show(gate, ROOTSCAN_RECORD_NOTE,
	     &(struct rootscan_note){ .code = code, .message = message, .incomplete = incomplete });
}

/* Sets `*rc` to the outcome of the next capture. */
static enum exit_status await_process(struct gate *gate, int *rc)
{
	const struct rootscan_record *record;

	drop_process(gate);
	*rc = session_capture(gate->client, gate->launch->pid);
	while (*rc >= 0 && (*rc = session_next(gate->client, &record)) > 0) {
		if (record->type == ROOTSCAN_RECORD_PROGRESS &&
		    launch_release(gate->launch) != EXIT_DONE)
			return EXIT_FAILED;
		if (record->type == ROOTSCAN_RECORD_PROCESS)
			keep_process(gate, record->process);
		else if (record->type == ROOTSCAN_RECORD_NOTE && gate->process.pid == 0)
			show_note_of(gate, record->note->code, record->note->message,
				     record->note->incomplete);
	}
	return gate->process.pid == 0 ? session_outcome(gate->client, *rc) : EXIT_DONE;
}

/* Gives 1 if the answer has something to say. */
static int relay_answer(struct gate *gate)
{
	const struct rootscan_record *record;
	bool notable = false;
	int rc = gate->question->ask(gate->client);

	while (rc >= 0 && (rc = session_next(gate->client, &record)) > 0) {
		bool is_note = record->type == ROOTSCAN_RECORD_NOTE;

		if (unused_rules_take(&gate->unused, record))
			continue;
		show(gate, record->type, record->body);
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			total_add(&gate->total, &gate->process, record->summary);
		else
			notable |= !is_note || record->note->incomplete;
	}
	unused_rules_end_answer(&gate->unused, rc == 0 && process_counts(&gate->process));
	return rc < 0 ? rc : notable;
}

/* `rc` is the outcome of its capture. */
static void report_on_process(struct gate *gate, int rc)
{
	const struct rootscan_process *process = &gate->process;
	uint64_t mark = output_mark();

	show(gate, ROOTSCAN_RECORD_PROCESS, process);
	if (rc == 0 && (rc = relay_answer(gate)) == ROOTSCAN_EBUSY && process->signal) {
		gate->total.unchecked++;
		show_note_of(gate, "process-unchecked",
			     "it was killed while it was being loaded, and had no heap yet", false);
	} else if (rc < 0) {
		total_add(&gate->total, process, NULL);
		show_note_of(gate, "process-unchecked", rootscan_error(gate->client),
			     process_counts(process));
	}
	if (!gate->text)
		return;
	bool notable = rc < 0 || (rc > 0 && process_counts(process));

	if (notable && gate->shown < gate->most_reports) {
		gate->shown++;
		put_char('\n');
	} else {
		gate->left_out += notable;
		output_rewind(mark);
	}
}

static void finish(struct gate *gate)
{
	struct total *total = &gate->total;

	for (size_t i = 0; i < gate->unused.so_far.count; i++)
		show_note_of(gate, UNUSED_RULE, gate->unused.so_far.at[i], false);
	if (total->counted == 0 && total->has_faults && !total->incomplete)
		show_note_of(gate, "only-system-programs",
			     "only the system's programs ran, whose leaks and gaps do not count; "
			     "name the one that you test with --only",
			     true);
	if (gate->text && gate->left_out)
		printf("Not shown: %s on processes; see --top all.\n\n",
		       as_count(gate->left_out, "more report").text);
	if (gate->text)
		show_total(total, settings.only.count > 0);
	else if (settings.json)
		show_total_json(total);
}

static enum exit_status check_each(struct gate *gate)
{
	enum exit_status status;
	int rc;

	while ((status = await_process(gate, &rc)) == EXIT_DONE && gate->process.pid != 0) {
		if (gate->process.moment != ROOTSCAN_MOMENT_BIRTH)
			report_on_process(gate, rc);
		else if (rc == 0)
			inherited_learn(&gate->inheritances, gate->client, gate->process.pid);
	}
	return status;
}

static enum exit_status follow(struct rootscan_client *client, struct launch *launch, void *context)
{
	struct gate *gate = context;
	const struct question *question = gate->question;

	gate->client = client;
	gate->launch = launch;
	/* The reports follow the command's output, and are not mixed into it. */
	if (!output_hold())
		return fail(
			EXIT_FAILED,
			"cannot make a temporary file for the report: %s; set TMPDIR to a folder "
			"where you may write",
			strerror(errno));
	enum exit_status status = check_each(gate);

	if (status == EXIT_DONE) {
		launch_wait(launch);
		finish(gate);
	}
	output_release();
	if (status == EXIT_DONE && !output_failed() && question->conclude)
		status = question->conclude(client);
	return status == EXIT_DONE && gate->total.incomplete ? EXIT_INCOMPLETE : status;
}

enum exit_status children_run(const struct question *question, uint64_t most_reports, bool silent)
{
	RS_CLEANUP(gate_free)
	struct gate gate = { .question = question,
			     .most_reports = most_reports,
			     .text = !settings.json && !silent };

	return session_run_with(question, follow, &gate);
}
