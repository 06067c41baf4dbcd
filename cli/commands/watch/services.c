/* The watch of a service, or with --marked of several. Each is followed as one large process, so
 * that its history stays small, and outlasts workers that come and go. */
#include <string.h>

#include "base/clock.h"
#include "cli/arguments/settings.h"
#include "cli/commands/watch/metrics.h"
#include "cli/commands/watch/plan.h"
#include "cli/output/output.h"
#include "cli/output/text.h"
#include "cli/service/visit.h"
#include "cli/show/json.h"

enum {
	TABLE_ROWS = 12
};

struct services {
	struct watch_plan *plan;
	pid_t head;
	struct {
		RS_ARRAY_OF(struct watch_report);
	} reports;
	uint64_t rounds;
	size_t turn; /* among the round's processes */
	size_t turns;
	enum ending ending;
	enum exit_status status; /* of the last round */
};

struct visit {
	struct watch_plan *plan;
	struct member *member;
	struct scan *scan; /* of the service */
	const struct watch_report *report;
	uint64_t blocks; /* of the processes so far */
	bool audits;
};

static void services_free(struct services *services)
{
	for (size_t i = 0; i < services->reports.count; i++)
		watch_report_free(&services->reports.at[i]);
	rs_array_free(&services->reports);
}

/* That of some processes would pass for the whole service's. */
static void give_up_audit(struct visit *visit)
{
	visit->audits = false;
	census_free(&visit->scan->census);
	visit->scan->census = (struct census){ 0 };
}

static enum exit_status scan_member(struct rootscan_client *client, void *context)
{
	struct visit *visit = context;
	enum exit_status status =
		scan_image(client, &visit->plan->recordings, visit->scan, visit->member);

	visit->blocks += visit->member->figures.blocks;
	/* No earlier sums could tell how large it is. */
	if (visit->report->sums.checked == 0 &&
	    history_awaits_growth(&visit->report->history, visit->blocks) &&
	    visit->report->history.count == 0)
		give_up_audit(visit);
	if (status == EXIT_DONE && visit->audits)
		scan_audit(client, visit->scan, false);
	if (visit->scan->audit_error)
		give_up_audit(visit);
	return status;
}

static const struct member *as_before(const struct members *before, const struct member *member)
{
	for (size_t i = 0; i < before->count; i++)
		if (before->at[i].listed.pid == member->listed.pid &&
		    before->at[i].listed.started == member->listed.started)
			return &before->at[i];
	return NULL;
}

static void tell_of_gap(const struct member *member, bool is_news)
{
	const struct rootscan_process process = member_record(member);
	const struct rootscan_note note = member_note(member);

	if (settings.json) {
		show_json(&(struct rootscan_record){ ROOTSCAN_RECORD_PROCESS, .process = &process },
			  NULL);
		show_json(&(struct rootscan_record){ ROOTSCAN_RECORD_NOTE, .note = &note }, NULL);
	} else if (is_news) {
		fail(EXIT_INCOMPLETE, "process %d (%s): %s", process.pid, member->listed.name,
		     note.message);
	}
}

/* One that can never be read leaves the trend alone. One that once could would put a dip in it,
 * for as long as it fails. */
static bool tell_of_gaps(const struct members *before, struct members *members)
{
	bool comparable = true;

	for (size_t i = 0; i < members->count; i++) {
		if (!member_is_gap(&members->at[i]))
			continue;
		const struct member *then = as_before(before, &members->at[i]);

		members->at[i].was_whole = then && (then->was_whole || then->figures.complete);
		comparable &= !members->at[i].was_whole;
		tell_of_gap(&members->at[i],
			    !then || then->fate != members->at[i].fate || !member_is_gap(then));
	}
	return comparable;
}

static void visit_all(struct services *services, struct watch_report *report, struct scan *scan)
{
	struct pace *pace = &services->plan->pace;
	/* The sums are known only afterwards, so those of the last round decide. */
	struct visit visit = { services->plan, .scan = scan, .report = report,
			       .audits =
				       history_wants_audit(&report->history, &report->sums.figures,
							   scan->elapsed_us, scan->last) };

	for (size_t i = 0; i < report->members.count && services->ending == ENDING_NONE; i++) {
		services->ending = pace_await_turn(pace, services->turn++, services->turns);
		if (services->ending != ENDING_NONE)
			return;
		uint64_t began_us = rs_now_us();

		visit.member = &report->members.at[i];
		if (member_visit(visit.member, scan_member, &visit) == EXIT_USAGE) {
			services->status = EXIT_USAGE;
			return;
		}
		if (visit.member->fate != MEMBER_ENDED)
			pace_charge(pace, visit.member->fate == MEMBER_CHECKED
						  ? visit.member->figures.pause_us
						  : rs_now_us() - began_us);
		if (!settings.json && scan->recording)
			text_line("Recorded to %s", scan->recording);
		scan->recording = settings.json ? scan->recording : NULL;
		services->ending = pace_wait(pace, 0);
	}
}

static enum exit_status status_of(const struct service_sums *sums)
{
	if (sums->checked == 0)
		return EXIT_FAILED;
	if (!sums->figures.complete)
		return EXIT_INCOMPLETE;
	return sums->figures.leaked_blocks ? EXIT_LEAKS : EXIT_DONE;
}

/* Takes over the members. */
static void scan_service(struct services *services, struct watch_report *report,
			 struct members members)
{
	struct watch_plan *plan = services->plan;
	RS_CLEANUP(members_free) struct members before = report->members;
	RS_CLEANUP(scan_free)
	struct scan scan = { .elapsed_us = rs_now_us() - plan->pace.start_us,
			     .last = services->rounds + 1 == plan->count };

	report->members = members;
	visit_all(services, report, &scan);
	if (services->ending != ENDING_NONE || services->status == EXIT_USAGE)
		return;
	report->sums = service_sum(&members);
	scan.summary = report->sums.figures;
	scan.succeeded = report->sums.checked > 0;
	if (report->scans == 0 && !settings.json && !settings.marked) {
		show_service_table(report->name, &members, TABLE_ROWS);
		put_char('\n');
	}
	scan.comparable = tell_of_gaps(&before, &members) && scan.succeeded;
	if (scan.audit_error && scan.succeeded)
		fail(EXIT_FAILED, "%s: the audit of what grows: %s", report->name,
		     scan.audit_error);
	if (!scan.succeeded)
		fail(EXIT_FAILED, "%s: %s", report->name,
		     members.count ? "none of its processes could be checked"
				   : "it has no process now");
	watch_count_scan(report, &scan);
	watch_show_scan(report, &scan);
	services->status = (enum exit_status)rs_max(services->status, status_of(&report->sums));
}

static const char *name_for(const struct services *services, const struct members *all,
			    const struct member *member)
{
	if (settings.marked)
		return *member->mark ? member->mark : member->listed.name;
	if (services->reports.count > 0)
		return services->reports.at->name;
	return services->plan->name ? services->plan->name : service_name(all, services->head);
}

/* Marks with one label are one service, since the collector refuses a series that comes twice. */
static size_t index_for(struct services *services, const char *given)
{
	RS_AUTO_FREE char *label = metrics_name(given);
	const char *name = settings.marked ? label : given;

	for (size_t i = 0; i < services->reports.count; i++)
		if (strcmp(services->reports.at[i].name, name) == 0)
			return i;
	need_memory(rs_array_push(
		&services->reports,
		(struct watch_report){ .name = must_get(strdup(name)),
				       .among_others = settings.marked != NULL,
				       .history.mode = services->plan->audit.index }));
	return services->reports.count - 1;
}

/* A service that has opted in is forgotten with its last process, and so are its metrics. */
static void forget_ended(struct services *services)
{
	size_t kept = 0;

	for (size_t i = 0; i < services->reports.count; i++) {
		struct watch_report *report = &services->reports.at[i];

		if (report->ending == ENDING_NONE) {
			services->reports.at[kept++] = *report;
			continue;
		}
		watch_show_end(report);
		watch_report_free(report);
	}
	services->reports.count = kept;
}

static enum exit_status scan_round(struct services *services)
{
	RS_AUTO_FREE struct members all = { 0 };
	enum exit_status status = members_find(&all, services->head);

	if (status == EXIT_DONE && all.count == 0 && services->rounds == 0 && !settings.marked)
		status = members_refuse_none(services->head);
	if (status != EXIT_DONE)
		return status;
	/* With --marked the watch waits for some, but the path may be mistyped. */
	if (all.count == 0 && services->rounds == 0)
		members_refuse_none(services->head);
	RS_AUTO_FREE struct members *parts =
		must_get(calloc(services->reports.count + all.count + 1, sizeof *parts));

	for (size_t i = 0; i < all.count; i++) {
		size_t index = index_for(services, name_for(services, &all, &all.at[i]));

		need_memory(rs_array_push(&parts[index], all.at[i]));
	}
	services->turn = 0;
	services->turns = all.count;
	services->status = EXIT_DONE;
	for (size_t i = 0; i < services->reports.count; i++) {
		if (parts[i].count == 0 && settings.marked)
			services->reports.at[i].ending = ENDING_PROCESS;
		else
			scan_service(services, &services->reports.at[i], parts[i]);
	}
	forget_ended(services);
	return services->status == EXIT_USAGE ? EXIT_USAGE : EXIT_DONE;
}

static enum exit_status publish(const struct services *services)
{
	return metrics_write(services->plan->prometheus, services->reports.at,
			     services->reports.count);
}

/* Only a first round's failure ends it, and with --marked not even that. */
static enum exit_status keep_scanning(struct services *services)
{
	struct watch_plan *plan = services->plan;

	while (!output_failed() &&
	       (services->ending = pace_await_turn(&plan->pace, 0, 1)) == ENDING_NONE) {
		enum exit_status status = scan_round(services);
		bool first = services->rounds++ == 0;

		if (services->ending != ENDING_NONE)
			break;
		if (publish(services) != EXIT_DONE && first)
			return EXIT_FAILED;
		if (first && status == EXIT_DONE && services->status == EXIT_FAILED &&
		    !settings.marked)
			return EXIT_FAILED;
		if (status != EXIT_DONE && (first || status == EXIT_USAGE))
			return status;
		if (services->rounds == plan->count) {
			services->ending = ENDING_COUNT;
			break;
		}
		pace_end_round(&plan->pace);
	}
	return EXIT_DONE;
}

enum exit_status watch_services(struct watch_plan *plan, pid_t head)
{
	RS_CLEANUP(services_free) struct services services = { plan, .head = head };
	/* So that a node where nothing has opted in yet still shows that it is watched. */
	enum exit_status status = settings.marked ? publish(&services) : EXIT_DONE;

	if (status == EXIT_DONE)
		status = keep_scanning(&services);
	if (status != EXIT_DONE)
		return status;
	if (services.ending == ENDING_PROCESS &&
	    (services.reports.count == 0 || services.reports.at->scans == 0))
		services.status =
			fail(EXIT_FAILED, "process %d ended before its first scan; start it again",
			     head);
	for (size_t i = 0; i < services.reports.count; i++) {
		struct watch_report *report = &services.reports.at[i];

		report->ending = services.ending;
		report->has_figures &= services.ending == ENDING_COUNT;
		if (services.ending != ENDING_NONE)
			watch_show_end(report);
	}
	if (services.ending != ENDING_COUNT)
		publish(&services);
	return services.ending == ENDING_SIGNAL ? EXIT_DONE : services.status;
}
