/* rootscand: its command line. */
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/listener.h"
#include "daemon/log.h"
#include "daemon/supervisor.h"
#include "libclient/rootscan.h"

enum {
	EXIT_USAGE = 2,
	EXIT_FAILED = 3,
	PRIVATE_CONNECTION = 3
};

static const char usage[] =
	"Usage: rootscand [OPTION]...\n"
	"Serves rootscan and librootscan in the foreground. Nothing needs it to be running:\n"
	"without one, each client starts a private daemon with its own rights.\n"
	"\n"
	"  --socket PATH  listen there (default " ROOTSCAN_SYSTEM_SOCKET ")\n"
	"  --allow-fork   let clients ask for fork snapshots\n"
	"  --private      serve the connection on descriptor 3; for librootscan's use\n"
	"  --help, --version\n"
	"\n"
	"Example:\n"
	"  rootscand --socket /tmp/rootscan.sock &\n"
	"  rootscan roots --socket /tmp/rootscan.sock 1234\n";

static int serve_socket(const char *path, const struct rs_settings *settings, struct rs_error *err)
{
	umask(S_IXUSR | S_IXGRP | S_IXOTH); /* anyone may connect: the policy decides the rest */
	int listener = rs_listen(path, err);

	if (listener < 0)
		return listener;
	int status = rs_supervise_listener(listener, settings, err);

	unlink(path);
	return status;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "allow-fork", no_argument, NULL, 'f' },
		{ "private", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct rs_settings settings = RS_DEFAULT_SETTINGS;
	const char *path = ROOTSCAN_SYSTEM_SOCKET;
	struct rs_error err;

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 's':
			path = optarg;
			break;
		case 'f':
			settings.allow_fork = true;
			break;
		case 'p':
			settings = RS_PRIVATE_SETTINGS;
			break;
		case 'h':
			return fputs(usage, stdout) < 0 ? EXIT_FAILED : 0;
		case 'V':
			return puts("rootscand " ROOTSCAN_VERSION) < 0 ? EXIT_FAILED : 0;
		default:
			rs_log("see rootscand --help");
			return EXIT_USAGE;
		}
	}
	if (optind < argc) {
		rs_log("unexpected argument \"%s\"; see rootscand --help", argv[optind]);
		return EXIT_USAGE;
	}
	int status = settings.private_daemon
			     ? rs_supervise_connection(PRIVATE_CONNECTION, &settings, &err)
			     : serve_socket(path, &settings, &err);

	if (status < 0)
		rs_log("%s", err.message);
	/* Not exit: the seccomp filter would refuse a sanitizer's handlers their system calls. */
	_exit(status < 0 ? EXIT_FAILED : 0);
}
