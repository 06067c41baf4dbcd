#include "bench/child.h"

#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/util.h"

char *beside_driver(const char *name)
{
	char driver[PATH_MAX];
	char *path;

	if (!realpath("/proc/self/exe", driver) ||
	    asprintf(&path, "%s/%s", dirname(driver), name) < 0)
		err(EXIT_FAILURE, "cannot find %s", name);
	return path;
}

static _Noreturn void execute(const char *const argv[])
{
	const char *program = argv[0][0] == '.' ? beside_driver(argv[0]) : argv[0];

	execvp(program, (char *const *)argv);
	err(EXIT_FAILURE, "cannot start %s (see `make setup`)", program);
}

static pid_t start(const char *const argv[], int input, int output)
{
	fflush(NULL);
	pid_t pid = fork();

	if (pid < 0)
		err(EXIT_FAILURE, "cannot start %s", argv[0]);
	if (pid > 0)
		return pid;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || dup2(input, STDIN_FILENO) < 0 ||
	    dup2(output, STDOUT_FILENO) < 0)
		err(EXIT_FAILURE, "cannot prepare %s", argv[0]);
	execute(argv);
}

static void expect_status(pid_t pid, const char *name, int expected)
{
	int status = 0;

	if (waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != expected)
		errx(EXIT_FAILURE, "%s failed (wait status %#x)", name, (unsigned)status);
}

static FILE *stream_of(int fd, const char *mode)
{
	FILE *stream = fdopen(fd, mode);

	if (!stream)
		err(EXIT_FAILURE, "cannot open a stream to a child");
	return stream;
}

static uint64_t parse_number(const char *line, const char *source)
{
	char *end;
	uint64_t number = strtoull(line, &end, 10);

	if (end == line)
		errx(EXIT_FAILURE, "%s printed \"%s\" in place of a number", source, line);
	return number;
}

struct workload workload_start_as(const char *const argv[])
{
	char ready[128] = "";
	int input[2];
	int output[2];

	if (pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0)
		err(EXIT_FAILURE, "cannot make a pipe");
	struct workload workload = {
		.pid = start(argv, input[0], output[1]),
		.input = stream_of(input[1], "w"),
		.output = stream_of(output[0], "r"),
	};

	close(input[0]);
	close(output[1]);
	snprintf(workload.pid_text, sizeof workload.pid_text, "%d", workload.pid);
	while (!RS_BEGINS(ready, "ready"))
		if (!fgets(ready, sizeof ready, workload.output))
			errx(EXIT_FAILURE, "%s ended before it was ready", argv[0]);
	return workload;
}

struct workload workload_start(const char *program, size_t blocks, size_t threads, size_t leaks)
{
	const size_t counts[] = { blocks, threads, leaks };
	char texts[RS_COUNT(counts)][24];

	for (size_t i = 0; i < RS_COUNT(counts); i++)
		snprintf(texts[i], sizeof texts[i], "%zu", counts[i]);
	return workload_start_as(ARGV(program, texts[0], texts[1], texts[2]));
}

uint64_t workload_ask(const struct workload *workload, const char *question)
{
	char line[32];

	if (fprintf(workload->input, "%s\n", question) < 0 || fflush(workload->input) != 0 ||
	    !fgets(line, sizeof line, workload->output))
		errx(EXIT_FAILURE, "the workload ended instead of answering \"%s\"", question);
	return parse_number(line, "the workload");
}

void workload_end(struct workload *workload)
{
	fclose(workload->input);
	expect_status(workload->pid, "the workload", EXIT_SUCCESS);
	fclose(workload->output);
}

pid_t server_start(const char *const argv[])
{
	RS_AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	return start(argv, nothing, nothing);
}

void server_end(pid_t pid)
{
	kill(pid, SIGTERM);
	expect_status(pid, "a server", EXIT_SUCCESS);
}

char *run_for_last_line(const char *const argv[], int status)
{
	/* A file, so that the driver sleeps while the command is measured. */
	FILE *output = stream_of(memfd_create("output", MFD_CLOEXEC), "r");
	RS_AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	RS_AUTO_FREE char *line = NULL;
	char *last = strdup("");

	expect_status(start(argv, nothing, fileno(output)), argv[0], status);
	rewind(output);
	for (size_t capacity = 0; last && getline(&line, &capacity, output) > 0;
	     last = strdup(line))
		free(last);
	if (!last)
		err(EXIT_FAILURE, "cannot keep the output of %s", argv[0]);
	fclose(output);
	return last;
}

uint64_t run_for_number(const char *const argv[])
{
	RS_AUTO_FREE char *line = run_for_last_line(argv, EXIT_SUCCESS);

	return parse_number(line, argv[0]);
}

json_t *run_for_summary(const char *const argv[], int status)
{
	RS_AUTO_FREE char *line = run_for_last_line(argv, status);
	json_t *summary = json_loads(line, 0, NULL);

	if (!json_is_true(json_object_get(summary, "complete")))
		errx(EXIT_FAILURE, "rootscan gave no complete answer: %s", line);
	return summary;
}

uint64_t summary_number(const json_t *summary, const char *name)
{
	const json_t *number = json_object_get(summary, name);

	if (!json_is_integer(number))
		errx(EXIT_FAILURE, "rootscan's summary has no number \"%s\"", name);
	return (uint64_t)json_integer_value(number);
}
