/* A shared mapping of the file `table`, in the working folder, holds the only pointer to a block.
 */
#include "target.h"

#include <fcntl.h>

enum {
	SIZE = 8 << 10
};
static slot *table;

STEP void setup(void)
{
	int fd = open("table", O_RDWR | O_CREAT | O_TRUNC, 0600);

	CHECK(fd >= 0 && ftruncate(fd, SIZE) == 0);
	table = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(table != MAP_FAILED);
	table[700] = live(48);
	control();
}

int main(void)
{
	setup();
	ready();
	CHECK(table[700]);
	return verdict();
}
