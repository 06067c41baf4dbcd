/* One leak and one live block: the program that is linked and run with other allocators. */
#include "target.h"

int main(void)
{
	control();
	ready();
	return verdict();
}
