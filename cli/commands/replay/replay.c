/* rootscan replay. Each recording gets a worker process. That reads the file, reports its hash,
 * and goes on only if we find it selected and no duplicate. */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/util.h"
#include "cli/arguments/command.h"
#include "cli/commands/replay/one.h"
#include "cli/output/output.h"
#include "cli/session/session.h"

enum {
	MOST_JOBS = 256
};

static struct {
	bool update;
} given;

static const struct option_spec option_rows[] = {
	{ "update", KIND_FLAG, &given.update,
	  .help = "store the answers instead of comparing them" },
};

static const struct option_group options = OPTION_GROUP("Replay", option_rows);

struct job {
	pid_t worker; /* 0 once it has ended */
	int socket;   /* to it, until we have decided */
	struct replay_result result;
};

struct replay {
	struct names names;
	struct selection selection;
	struct job *jobs; /* one for each name, in memory that the workers share */
	size_t running;
	size_t counts[REPLAY_VERDICTS];
};

static _Noreturn void work(const struct replay *replay, size_t index, int socket)
{
	struct replay_result *result = &replay->jobs[index].result;
	struct rootscan_client *client;
	bool wanted = false;
	char *path = formatted("%s/%s", settings.operands.at[0], replay->names.at[index]);

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (replay_open(path, &client, result) && write(socket, "", 1) == 1 &&
	    read(socket, &wanted, 1) == 1 && wanted)
		replay_ask(client, path, given.update, result);
	rootscan_close(client);
	_exit(0);
}

static void start(struct replay *replay, size_t index)
{
	struct job *job = &replay->jobs[index];
	int ends[2] = { -1, -1 };
	pid_t worker = -1;

	job->socket = -1;
	if (!selection_may_have(&replay->selection, index + 1))
		return;
	fflush(stdout);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
		worker = fork();
	if (worker == 0)
		work(replay, index, ends[1]);
	if (worker < 0)
		replay_judge(&job->result, REPLAY_FAILED, "cannot start a process: %s; %s",
			     strerror(errno), fix_for(errno, "lower --jobs"));
	rs_close(&ends[1]);
	job->socket = ends[0];
	job->worker = worker > 0 ? worker : 0;
	replay->running += worker > 0;
}

static bool is_selected(struct replay *replay, size_t index)
{
	return selection_has(&replay->selection, index + 1, replay->jobs[index].result.hash);
}

/* Called in order, so that the first of equal recordings is the one that runs. */
static void decide(struct replay *replay, size_t index)
{
	struct job *job = &replay->jobs[index];
	char byte;
	bool wanted =
		job->socket >= 0 && read(job->socket, &byte, 1) == 1 && is_selected(replay, index);

	for (size_t i = 0; wanted && i < index; i++) {
		if (strcmp(replay->jobs[i].result.hash, job->result.hash) != 0 ||
		    !is_selected(replay, i))
			continue;
		replay_judge(&job->result, REPLAY_DUPLICATE, "of %s", replay->names.at[i]);
		wanted = false;
	}
	send(job->socket, &wanted, 1, MSG_NOSIGNAL);
	rs_close(&job->socket);
}

static void await_worker(struct replay *replay, size_t first, size_t end)
{
	pid_t ended = wait(NULL);

	for (size_t i = first; i < end; i++) {
		if (replay->jobs[i].worker == 0 || (ended >= 0 && replay->jobs[i].worker != ended))
			continue;
		replay->jobs[i].worker = 0;
		replay->running--;
	}
}

static void report(struct replay *replay, size_t index)
{
	struct replay_result *result = &replay->jobs[index].result;

	if (!is_selected(replay, index))
		return;
	if (result->verdict == REPLAY_UNSELECTED)
		replay_judge(result, REPLAY_FAILED,
			     "its worker died; if memory ran out, lower --jobs");
	replay->counts[result->verdict]++;
	replay_show(result, index + 1, replay->names.at[index]);
}

static size_t job_limit(void)
{
	cpu_set_t cpus;

	if (settings.jobs)
		return settings.jobs;
	if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
		return 1;
	return rs_min((size_t)CPU_COUNT(&cpus), MOST_JOBS);
}

static void run_jobs(struct replay *replay)
{
	size_t count = replay->names.count;
	/* Under a bound, each file gets all of it. */
	size_t limit = settings.max_memory ? 1 : job_limit();

	signal(SIGCHLD, SIG_DFL); /* if it was ignored, wait() would tell nothing */
	for (size_t started = 0, decided = 0, reported = 0; reported < count && !output_failed();) {
		while (started < count && replay->running < limit)
			start(replay, started++);
		while (decided < started)
			decide(replay, decided++);
		if (replay->running > 0)
			await_worker(replay, reported, started);
		while (reported < started && replay->jobs[reported].worker == 0)
			report(replay, reported++);
	}
}

static enum exit_status replay_all(struct replay *replay)
{
	size_t size = replay->names.count * sizeof *replay->jobs;
	struct rootscan_client *client;
	/* So that a daemon that cannot be had is reported once. */
	enum exit_status status = session_connect(&(struct target){ .path = "" }, &client);

	rootscan_close(client);
	if (status != EXIT_DONE)
		return status;
	replay->jobs = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	need_memory(replay->jobs != MAP_FAILED);
	run_jobs(replay);
	munmap(replay->jobs, size);
	if (!output_failed() && selection_check_found(&replay->selection) != EXIT_DONE)
		return EXIT_FAILED;
	return replay_conclude(replay->counts);
}

static enum exit_status run(void)
{
	struct replay replay = { 0 };
	const struct words *operands = &settings.operands;
	enum exit_status status = collection_list(operands->at[0], &replay.names);

	if (status == EXIT_DONE && operands->count > 1)
		status = selection_parse(operands->at[1], replay.names.count, &replay.selection);
	if (status == EXIT_DONE)
		status = replay_all(&replay);
	collection_free(&replay.names);
	rs_array_free(&replay.selection);
	return status;
}

const struct command replay_command = {
	.name = "replay",
	.operands = "DIR [SELECTION]",
	.summary = "whether recordings still give their stored answers",
	.description =
		"Asks each recording in DIR for its threads, roots and leaks, and compares the\n"
		"answers with stored ones. The exit status is 1 if any differ. SELECTION is a\n"
		"list of numbers, ranges and content hashes, as the report shows them.\n",
	.option_groups = { &options, &daemon_options },
	.purpose = ROOTSCAN_FOR_GRAPH,
	.examples = { { "recordings", "Has any answer changed?" },
		      { "recordings 1-5,9 --update", "Accept the present answers of six" } },
	.run = run,
};
