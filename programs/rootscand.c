/* rootscand: the one place where the privileged side and the analyser meet. */
#include "analyser/analyser.h"
#include "daemon/daemon.h"

int main(int argc, char **argv)
{
	return rs_daemon_main(argc, argv, rs_analyser_serve);
}
