/* bench [SECTION]...: runs the named sections, or all. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/utsname.h>

#include "base/util.h"
#include "bench/bench.h"

static const struct section {
	const char *name;
	void (*run)(void);
} sections[] = {
	{ "kernels", bench_kernels }, { "pause", bench_pause },   { "hold", bench_hold },
	{ "leaks", bench_leaks },     { "scale", bench_scale },   { "shapes", bench_shapes },
	{ "redis", bench_redis },     { "blame", bench_blame },   { "record", bench_record },
	{ "python", bench_python },   { "dotnet", bench_dotnet }, { "stacks", bench_stacks },
};

void goal_at_most(const char *what, double ratio, double most)
{
	printf("%s its goal: %s is %.3g (at most %.3g)\n", ratio <= most ? "meets " : "MISSES",
	       what, ratio, most);
}

static const struct section *section_named(const char *name)
{
	for (size_t i = 0; i < RS_COUNT(sections); i++)
		if (strcasecmp(sections[i].name, name) == 0)
			return &sections[i];
	warnx("no section is named \"%s\"; there are:", name);
	for (size_t i = 0; i < RS_COUNT(sections); i++)
		fprintf(stderr, "  %s\n", sections[i].name);
	exit(2);
}

int main(int argc, char **argv)
{
	size_t named = (size_t)argc - 1;
	struct utsname system = { 0 };
	double load = 0;

	for (int i = 1; i < argc; i++)
		section_named(argv[i]);
	signal(SIGPIPE, SIG_IGN);
	setvbuf(stdout, NULL, _IOLBF, 0);
	uname(&system);
	getloadavg(&load, 1);
	printf("Linux %s, %ld cores, load average %.1f. Compare figures within one run only.\n",
	       system.release, sysconf(_SC_NPROCESSORS_ONLN), load);
	for (size_t i = 0; i < (named ? named : RS_COUNT(sections)); i++) {
		putchar('\n');
		(named ? section_named(argv[i + 1]) : &sections[i])->run();
	}
	return EXIT_SUCCESS;
}
