/* One leak and one live block: the program that is linked and run with other allocators. */
#include "target.h"

/* Without PIE, the program's stub then stands for malloc in every module, libc included. */
static void *(*volatile allocate)(size_t);

int main(void)
{
	allocate = malloc;
	control();
	ready();
	return verdict();
}
