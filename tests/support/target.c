#include "tests/support/target.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/personality.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/files.h"
#include "tests/support/test.h"

static void free_facts(void *object)
{
	struct target *target = object;

	rs_array_free(&target->facts);
}

static struct fact parse_fact(char *line)
{
	struct fact fact = { .kind = strsep(&line, " ") };

	if (line) {
		fact.first = strtoull(line, &line, 0);
		fact.second = strtoull(line, NULL, 0);
	}
	return fact;
}

/* Not every release of a system has every allocator. */
static void skip_without_preload(const char *const argv[])
{
	for (; *argv; argv++)
		if (strncmp(*argv, "LD_PRELOAD=lib", strlen("LD_PRELOAD=lib")) == 0 &&
		    strstr(run(ARGV("env", *argv, "true")).err, "cannot be preloaded"))
			skip();
}

static bool lacks_pie(const char *const argv[])
{
	for (; *argv; argv++) {
		RS_AUTO_CLOSE int fd =
			**argv == '/' ? open(*argv, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
		Elf64_Ehdr header;

		if (fd >= 0 && pread(fd, &header, sizeof header, 0) == sizeof header &&
		    memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_EXEC)
			return true;
	}
	return false;
}

/* The heap of a program without PIE lies at random in the first GiB, where some plain number now
 * and then points into a block. In a fixed place, every run has the same answer. */
static struct process *start_steadily(const char *const argv[])
{
	unsigned long usual = (unsigned long)personality(0xffffffff);

	if (lacks_pie(argv))
		personality(usual | ADDR_NO_RANDOMIZE);
	struct process *process = process_start(argv);

	personality(usual);
	return process;
}

struct target *target_start_command(const char *const argv[])
{
	struct target *target = defer(free_facts, allocate(sizeof *target));

	skip_without_preload(argv);
	target->process = start_steadily(argv);
	target->pid = target->process->pid;
	target->pid_text = format("%d", target->pid);
	for (char *line; (line = process_read_line(target->process));) {
		if (strcmp(line, "ready") == 0)
			return target;
		if (strcmp(line, "skip") == 0)
			skip();
		assert_true(rs_array_push(&target->facts, parse_fact(line)));
	}
	fail_msg("%s ended before it was ready", argv[0]);
	return NULL;
}

struct target *target_start(const char *name)
{
	const char *path = target_path(name);
	const char *plugin = format("%s.so", path);

	return target_start_command(ARGV(path, access(plugin, F_OK) == 0 ? plugin : NULL));
}

const struct fact *target_fact(const struct target *target, const char *kind)
{
	for (size_t i = 0; i < target->facts.count; i++)
		if (strcmp(target->facts.at[i].kind, kind) == 0)
			return &target->facts.at[i];
	fail_msg("the target has printed no \"%s\"", kind);
	return NULL;
}

void target_finish(struct target *target)
{
	assert_int_equal(process_finish(target->process), 0);
}
