/* All that the rootscan command does. */
#pragma once

/* Gives the exit status. */
int run_command_line(int argc, char **argv);
