#include "cli/commands/replay/one.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"
#include "cli/commands/replay/compare.h"
#include "cli/files/new_file.h"
#include "cli/output/jsonl.h"
#include "cli/session/session.h"
#include "cli/show/json.h"

enum {
	LACK_SIZE = 384
};

static int ask_threads(struct rootscan_client *client)
{
	return rootscan_ask_threads(client, &(struct rootscan_threads_opts){
						    .size = sizeof(struct rootscan_threads_opts),
						    .flags = ROOTSCAN_ASK_FRAMES });
}

static int ask_roots(struct rootscan_client *client)
{
	return rootscan_ask_roots(
		client, &(struct rootscan_roots_opts){ .size = sizeof(struct rootscan_roots_opts),
						       .flags = ROOTSCAN_ASK_FRAMES });
}

static int ask_leaks(struct rootscan_client *client)
{
	const struct rootscan_leaks_opts opts = {
		.size = sizeof opts,
		.group_states = STATE(LEAKED) | STATE(POSSIBLE),
		.block_states = STATE(LEAKED) | STATE(POSSIBLE) | STATE(INDIRECT),
	};

	return rootscan_ask_leaks(client, &opts);
}

/* Stored results depend on these: add questions, but never change one. */
static const struct {
	const char *name;
	int (*ask)(struct rootscan_client *client);
} questions[] = { { "threads", ask_threads }, { "roots", ask_roots }, { "leaks", ask_leaks } };

bool replay_open(const char *path, struct rootscan_client **client, struct replay_result *result)
{
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	const struct rootscan_record *record;

	*client = NULL;
	if (fd < 0) {
		replay_judge(result, REPLAY_FAILED, "cannot open it: %s; %s", strerror(errno),
			     fix_for(errno, "check its permissions"));
		return false;
	}
	int rc = session_connect(&(struct target){ .path = path }, client) == EXIT_DONE
			 ? session_open(*client, fd, 0)
			 : ROOTSCAN_EDAEMON;

	while (rc >= 0 && (rc = session_next(*client, &record)) > 0)
		if (record->type == ROOTSCAN_RECORD_SUMMARY)
			snprintf(result->hash, sizeof result->hash, "%s",
				 record->summary->content_hash);
	if (rc < 0)
		replay_judge(result, REPLAY_FAILED, "%s", rootscan_error(*client));
	return rc == 0;
}

static bool tells_of_missing_data(const struct rootscan_record *record)
{
	static const char *const codes[] = { "memory-not-captured", "file-truncated",
					     "core-filtered",       "core-damaged",
					     "core-may-lack-roots", "binary-not-found" };

	for (size_t i = 0; record->type == ROOTSCAN_RECORD_NOTE && i < RS_COUNT(codes); i++)
		if (strcmp(record->note->code, codes[i]) == 0)
			return true;
	return false;
}

/* Gives false for a failure that depends on more than the recording. */
static bool write_answer(struct rootscan_client *client, size_t question, char *lack)
{
	const struct rootscan_record *record;
	int rc = questions[question].ask(client);

	jsonl_begin("question");
	jsonl_string("name", questions[question].name);
	jsonl_end();
	while (rc >= 0 && (rc = session_next(client, &record)) > 0) {
		show_json(record, NULL);
		if (!*lack && tells_of_missing_data(record))
			snprintf(lack, LACK_SIZE, "%s", record->note->message);
	}
	if (rc != ROOTSCAN_EMISSING && rc != ROOTSCAN_EUNSUPPORTED && rc != ROOTSCAN_ECORRUPT)
		return rc == 0;
	if (rc == ROOTSCAN_EMISSING)
		snprintf(lack, LACK_SIZE, "%s", rootscan_error(client));
	jsonl_begin("error");
	jsonl_number("code", (uint64_t)-rc);
	jsonl_string("message", rootscan_error(client));
	jsonl_end();
	return true;
}

static void store(FILE *answers, const char *path, struct replay_result *result)
{
	size_t size = (size_t)lseek(fileno(answers), 0, SEEK_END);
	void *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(answers), 0);
	RS_CLEANUP(new_file_close) struct new_file file = { 0 };
	int reason = text == MAP_FAILED ? errno : new_file_open(&file, path, FILE_PRIVATE);

	if (reason == 0)
		reason = new_file_fill(&file, text, size);
	if (text != MAP_FAILED)
		munmap(text, size);
	if (reason != 0)
		replay_judge(result, REPLAY_FAILED, "cannot write %s: %s; %s", path,
			     strerror(reason), fix_for(reason, "check its permissions"));
	replay_judge(result, REPLAY_STORED, "%s", "");
}

static void compare(FILE *answers, const char *path, char lacks[][LACK_SIZE],
		    struct replay_result *result)
{
	FILE *stored = fopen(path, "re");
	bool compared = false;

	if (!stored && errno != ENOENT)
		replay_judge(result, REPLAY_FAILED, "cannot read %s: %s; %s", path, strerror(errno),
			     fix_for(errno, "check its permissions"));
	for (size_t i = 0; stored && i < RS_COUNT(questions); i++)
		compared |= replay_compare(stored, answers, questions[i].name, lacks[i], result);
	if (compared)
		replay_judge(result, REPLAY_SAME, "%s", "");
	else
		replay_judge(result, REPLAY_NEW, "no results are stored; --update stores them");
	if (stored)
		fclose(stored);
}

void replay_ask(struct rootscan_client *client, const char *path, bool update,
		struct replay_result *result)
{
	char lacks[RS_COUNT(questions)][LACK_SIZE] = { "" };
	RS_AUTO_FREE char *results_path = formatted("%s" RESULTS_SUFFIX, path);
	FILE *answers = tmpfile();
	bool written = answers && dup2(fileno(answers), STDOUT_FILENO) >= 0;

	for (size_t i = 0; written && result->verdict != REPLAY_FAILED && i < RS_COUNT(questions);
	     i++)
		if (!write_answer(client, i, lacks[i]))
			replay_judge(result, REPLAY_FAILED, "%s: %s", questions[i].name,
				     rootscan_error(client));
	if (!written || fflush(stdout) != 0 || ferror(stdout))
		replay_judge(result, REPLAY_FAILED,
			     "cannot keep the answers in " P_tmpdir ": %s; %s", strerror(errno),
			     fix_for(errno, "check that folder"));
	if (result->verdict != REPLAY_FAILED && update)
		store(answers, results_path, result);
	else if (result->verdict != REPLAY_FAILED)
		compare(answers, results_path, lacks, result);
	if (answers)
		fclose(answers);
}
