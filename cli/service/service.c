#include "cli/service/service.h"

#include <string.h>

#include "cli/output/output.h"
#include "cli/service/report.h"
#include "cli/service/table.h"
#include "cli/service/visit.h"
#include "cli/session/unused_rules.h"
#include "cli/show/text.h"
#include "cli/show/total.h"

struct round {
	const struct question *question;
	struct service_view view;
	pid_t head;
	struct service_report report;
	struct unused_rules unused;
	struct copies notes;

	/* Of the process in hand. Its findings count once its answer is whole. */
	struct member *member;
	struct {
		RS_ARRAY_OF(struct rootscan_record);
	} pending;
	struct copies copies;
};

static void round_free(struct round *round)
{
	members_free(&round->report.members);
	merger_free(&round->report.merger);
	rs_array_free(&round->report.remarks);
	unused_rules_free(&round->unused);
	copies_free(&round->notes);
	rs_array_free(&round->pending);
}

static void show(const struct round *round, uint32_t type, const void *body)
{
	round->question->show(&(struct rootscan_record){ .type = type, .body = body },
			      round->question->view);
}

static void add_remark(struct round *round, const struct rootscan_note *note)
{
	const struct rootscan_record record = { ROOTSCAN_RECORD_NOTE, .note = note };
	struct service_report *report = &round->report;

	for (size_t i = 0; i < report->remarks.count; i++) {
		struct remark *known = &report->remarks.at[i];

		/* Processes that cannot be read have many different reasons. */
		if (strcmp(known->note.code, note->code) == 0 &&
		    known->note.incomplete == note->incomplete &&
		    (round->member->fate != MEMBER_UNREADABLE ||
		     strcmp(known->member->program, round->member->program) == 0)) {
			known->processes += known->last != round->member;
			known->last = round->member;
			return;
		}
	}
	need_memory(rs_array_push(
		&report->remarks,
		(struct remark){ *(const struct rootscan_note *)copies_keep(&round->notes, &record),
				 round->member, round->member, 1 }));
}

static void take(const struct rootscan_record *record, void *view)
{
	struct round *round = view;

	if (unused_rules_take(&round->unused, record))
		return;
	show(round, record->type, record->body);
	member_take(round->member, record);
	if (record->type == ROOTSCAN_RECORD_NOTE)
		add_remark(round, record->note);
	if (record->type ==
	    (round->view.is_audit ? ROOTSCAN_RECORD_FINDING : ROOTSCAN_RECORD_GROUP))
		need_memory(rs_array_push(
			&round->pending,
			(struct rootscan_record){ record->type,
						  .body = copies_keep(&round->copies, record) }));
}

static enum exit_status ask(struct rootscan_client *client, void *context)
{
	struct round *round = context;

	return session_answer(client,
			      &(struct question){ round->question->ask, take, .view = round });
}

static enum exit_status check_member(struct round *round, struct member *member)
{
	const struct rootscan_process process = member_record(member);

	round->member = member;
	round->pending.count = 0;
	show(round, ROOTSCAN_RECORD_PROCESS, &process);
	enum exit_status status = member_visit(member, ask, round);
	bool checked = member->fate == MEMBER_CHECKED;

	for (size_t i = 0; checked && i < round->pending.count; i++)
		merger_add(&round->report.merger, member, &round->pending.at[i]);
	copies_free(&round->copies);
	unused_rules_end_answer(&round->unused, checked);
	if (status == EXIT_USAGE || checked)
		return status;
	const struct rootscan_note note = member_note(member);

	show(round, ROOTSCAN_RECORD_NOTE, &note);
	if (note.incomplete)
		add_remark(round, &note);
	return status;
}

static void finish_json(const struct round *round, const struct service_sums *sums)
{
	const struct service_report *report = &round->report;
	struct total total = { .processes = sums->checked,
			       .leaking = sums->leaking,
			       .pss_bytes = sums->figures.resident_bytes,
			       .unchecked = sums->unchecked + sums->ended,
			       .leaked_blocks = sums->figures.leaked_blocks,
			       .leaked_bytes = sums->figures.leaked_bytes,
			       .incomplete = !sums->figures.complete };

	if (sums->unknown_pss)
		show(round, ROOTSCAN_RECORD_NOTE,
		     &(struct rootscan_note){
			     .code = "shares-unknown",
			     .message =
				     "the total has the whole RSS of some processes, or nothing of "
				     "them, since their shares cannot be read; run as root" });
	for (size_t i = 0; i < report->merger.count; i++)
		show_merged_json(&report->merger.at[i]);
	show_total_json(&total);
}

static enum exit_status finish(struct round *round)
{
	const struct members *members = &round->report.members;
	const struct service_sums sums = service_sum(members);

	merger_sort(&round->report.merger);
	for (size_t i = 0; i < round->unused.so_far.count; i++) {
		const struct rootscan_note note = { UNUSED_RULE,
						    .message = round->unused.so_far.at[i] };

		show(round, ROOTSCAN_RECORD_NOTE, &note);
		need_memory(rs_array_push(&round->report.remarks, (struct remark){ .note = note }));
	}
	if (settings.json)
		finish_json(round, &sums);
	else if (!round->view.silent)
		show_service(&round->report);
	if (sums.checked == 0)
		return fail(EXIT_FAILED, "no process could be checked; of %d: %s",
			    members->at->listed.pid, members->at->trouble);
	return sums.figures.complete ? EXIT_DONE : EXIT_INCOMPLETE;
}

/* The rules are read at the first connection, so their faults come before anything is stopped. */
static enum exit_status with_client(enum exit_status (*step)(struct rootscan_client *client))
{
	RS_CLEANUP(session_close) struct rootscan_client *client = NULL;
	enum exit_status status = session_connect(&(struct target){ 0 }, &client);

	return status == EXIT_DONE && step ? step(client) : status;
}

static enum exit_status check_all(void *context)
{
	struct round *round = context;
	struct members *members = &round->report.members;
	enum exit_status status = with_client(round->question->prepare);

	if (status == EXIT_DONE)
		status = members_find(members, round->head);
	if (status != EXIT_DONE)
		return status;
	if (members->count == 0)
		return members_refuse_none(round->head);
	round->report.name = service_name(members, round->head);
	for (size_t i = 0; i < members->count; i++)
		if (check_member(round, &members->at[i]) == EXIT_USAGE || output_failed())
			return output_failed() ? EXIT_FAILED : EXIT_USAGE;
	status = finish(round);
	enum exit_status last = !is_failure(status) && round->question->conclude
					? with_client(round->question->conclude)
					: EXIT_DONE;

	return last == EXIT_DONE ? status : last;
}

enum exit_status service_run(const struct question *question, struct service_view view)
{
	RS_CLEANUP(round_free)
	struct round round = { question, view,
			       .report = { .is_audit = view.is_audit, .top = view.top } };
	enum exit_status status = service_find_head(&round.head);

	return status == EXIT_DONE ? session_with_output(check_all, &round) : status;
}
