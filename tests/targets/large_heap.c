/* Has 128 MiB in use. */
#include "target.h"

int main(void)
{
	static slot kept;

	CHECK((kept = malloc(128 << 20)));
	memset(kept, 1, 128 << 20);
	ready();
	return verdict();
}
