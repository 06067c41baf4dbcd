/* The end of a report's last line, so that nobody takes it for more than it is. */
#pragma once

#include <stdbool.h>

/* Ends the sentence with what was not checked. `unchecked_heaps` is the summary's. */
void show_caveats(const char *unchecked_heaps, bool complete);
