/* The process reserves 1 TiB it cannot access and 16 GiB it can, and touches one page, which
 * holds the only pointer to a live block. The scan must find it without reading the untouched
 * pages: reading maps them, which costs the target page tables and the scan its speed. */
#include "target.h"

#define GIB (1UL << 30)
static char *sparse;

STEP void setup(void)
{
	map(1024 * GIB, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
	sparse = map(16 * GIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE);
	*(slot *)(sparse + 11 * GIB + 8) = live(48);
	control();
}

int main(void)
{
	setup();
	ready();
	int mapped = 0;
	for (size_t at = 0; at < 16 * GIB; at += GIB / 64) {
		unsigned char present;
		CHECK(mincore(sparse + at, 4096, &present) == 0);
		mapped += present & 1;
	}
	CHECK(mapped <= 8); /* of 1024 samples; one is the page touched above */
	return verdict();
}
