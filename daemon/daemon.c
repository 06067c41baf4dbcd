#include "daemon/daemon.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/config.h"
#include "daemon/filter_helper.h"
#include "daemon/log.h"
#include "daemon/supervisor.h"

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
	"  --socket PATH   listen there (default: systemd's, or " ROOTSCAN_SYSTEM_SOCKET ")\n"
	"  --config FILE   read limits there (default " RS_CONFIG_PATH ")\n"
	"  --check-config  only say whether the configuration is valid\n"
	"  --allow-fork    let clients ask for fork snapshots\n"
	"  --allow-blame   let clients sample allocations, which keeps CAP_SYS_ADMIN\n"
	"  --private       serve the connection on descriptor 3; for librootscan's use\n"
	"  --filter-reader read seccomp filters for the daemon; for systemd's use\n"
	"  --help, --version\n"
	"\n"
	"Example:\n"
	"  rootscand --socket /tmp/rootscan.sock &\n"
	"  rootscan roots --socket /tmp/rootscan.sock 1234\n";

struct command {
	const char *socket; /* both NULL for the default */
	const char *config;
	int check_config; /* getopt_long sets these five */
	int allow_fork;
	int allow_blame;
	int private_daemon;
	int filter_reader;
	rs_analyser_main *analyser;
};

static int report(const struct rs_error *err, int exit_status)
{
	rs_log("%s", err->message);
	return exit_status;
}

static int serve_socket(const struct command *command)
{
	struct rs_settings settings = RS_DEFAULT_SETTINGS;
	const char *config = command->config ? command->config : RS_CONFIG_PATH;
	bool absent = !command->config && access(config, F_OK) < 0 && errno == ENOENT;
	struct rs_listener listener;
	struct rs_error err;

	if (!absent && rs_config_read(config, &settings, &err) < 0)
		return report(&err, EXIT_USAGE);
	if (command->check_config) {
		printf("%s %s\n", config,
		       absent ? "does not exist; the defaults apply" : "is valid");
		return fflush(stdout) == 0 ? 0 : EXIT_FAILED;
	}
	settings.analyser = command->analyser;
	settings.allow_fork |= command->allow_fork != 0;
	settings.allow_blame |= command->allow_blame != 0;
	if (rs_listener_open(&listener, command->socket, &err) < 0 ||
	    rs_supervise_listener(listener, &settings, &err) < 0)
		return report(&err, EXIT_FAILED);
	return 0;
}

static int serve_privately(const struct command *command)
{
	struct rs_settings settings = RS_PRIVATE_SETTINGS;
	struct rs_error err;

	if (command->socket || command->config || command->check_config) {
		rs_log("a private daemon has no socket and no configuration; leave out --private");
		return EXIT_USAGE;
	}
	/* It would keep open what its client left to be inherited, such as the end of a pipe. */
	closefrom(PRIVATE_CONNECTION + 1);
	settings.analyser = command->analyser;
	if (rs_supervise_connection(PRIVATE_CONNECTION, &settings, &err) < 0)
		return report(&err, EXIT_FAILED);
	return 0;
}

static int read_filters(void)
{
	struct rs_error err;

	return rs_filter_helper_serve_activated(&err) < 0 ? report(&err, EXIT_FAILED) : 0;
}

int rs_daemon_main(int argc, char **argv, rs_analyser_main *analyser)
{
	struct command command = { .analyser = analyser };
	const struct option options[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "config", required_argument, NULL, 'c' },
		{ "check-config", no_argument, &command.check_config, true },
		{ "allow-fork", no_argument, &command.allow_fork, true },
		{ "allow-blame", no_argument, &command.allow_blame, true },
		{ "private", no_argument, &command.private_daemon, true },
		{ "filter-reader", no_argument, &command.filter_reader, true },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 's':
			command.socket = optarg;
			break;
		case 'c':
			command.config = optarg;
			break;
		case 0:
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
	if (command.filter_reader)
		_exit(read_filters());
	/* Not exit: the seccomp filter would refuse a sanitizer's handlers their system calls. */
	_exit(command.private_daemon ? serve_privately(&command) : serve_socket(&command));
}
