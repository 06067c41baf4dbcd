/* Objects end in an empty array, and are known only by that array's address: one past their last
 * byte. With sizes 24 and 40 it is also past glibc's usable size; with 32 it is not. All are live,
 * and are freed at the end. Each is followed by a leak, which that pointer must not keep. */
#include "target.h"

static const size_t sizes[] = { 24, 32, 40 };
static slot ends[3];

STEP void setup(void)
{
	for (int i = 0; i < 3; i++) {
		ends[i] = strcpy(live(sizes[i]), "header") + sizes[i];
		leak(72);
	}
	control();
}

int main(void)
{
	setup();
	ready();
	for (int i = 0; i < 3; i++) {
		char *object = (char *)ends[i] - sizes[i];
		CHECK(!strcmp(object, "header"));
		free(object);
	}
	return verdict();
}
