#include "cli/show/caveats.h"

#include "cli/output/output.h"
#include "cli/output/text.h"

void show_caveats(const char *unchecked_heaps, bool complete)
{
	if (*unchecked_heaps) {
		put_string("; the heap of ");
		text_escape(stdout, unchecked_heaps);
		put_string(" was only scanned for pointers");
	}
	if (!complete)
		printf(", %s the report is incomplete: see above",
		       *unchecked_heaps ? "and" : "but");
	put_char('.');
}
