/* rootscand's command line. */
#pragma once

#include "protocol/analyser_link.h"

int rs_daemon_main(int argc, char **argv, rs_analyser_main *analyser);
