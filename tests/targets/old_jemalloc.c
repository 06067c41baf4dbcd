/* old_jemalloc VERSION: beside glibc's heap, what gives jemalloc 3 or 4 away when it has a prefix
 * and no symbols: the head of a chunk, and the name of an option. */
#include "target.h"

#define CHUNK ((uintptr_t)4 << 20)

const char *volatile option = "lg_chunk";

int main(int argc, char **argv)
{
	uintptr_t area = (uintptr_t)map(4 * CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE);
	uintptr_t *chunk = (uintptr_t *)((area + CHUNK) & -CHUNK);

	CHECK(argc == 2);
	chunk[0] = (uintptr_t)chunk + CHUNK + 64;
	chunk[1] = argv[1][0] == '4' ? (uintptr_t)chunk : chunk[0] + 200;
	chunk[2] = argv[1][0] == '4' ? CHUNK / 2 : chunk[0] + 201;
	control();
	ready();
	return verdict();
}
