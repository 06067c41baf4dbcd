/* Loses blocks that the C library allocates for it, again and again, until its input ends. */
#include "own_frame.h"
#include "target.h"
#include <poll.h>

static const char *volatile text = "a text of 24 characters.";

/* It keeps the compiler from dropping an allocation, or making it a tail call. */
OWN_FRAME static void drop(void *block)
{
	void *volatile seen = block;

	CHECK(seen);
	seen = NULL;
}

/* clang-format off */
OWN_FRAME static void lose_calloc(void) { drop(calloc(5, 30)); }
OWN_FRAME static void lose_realloc(void *volatile none) { drop(realloc(none, 200)); }
OWN_FRAME static void lose_posix_memalign(void) { void *p; if (!posix_memalign(&p, 64, 300)) drop(p); }
OWN_FRAME static void lose_strdup(void) { drop(strdup(text)); }
OWN_FRAME static void lose_asprintf(void) { char *p; if (asprintf(&p, "%400s", text) > 0) drop(p); }
OWN_FRAME static void lose_realpath(void) { drop(realpath("/", NULL)); }
/* clang-format on */

int main(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

	SAY("ready\n");
	while (poll(&input, 1, 4) <= 0) {
		lose_calloc();
		lose_realloc(NULL);
		lose_posix_memalign();
		lose_strdup();
		lose_asprintf();
		lose_realpath();
	}
}
