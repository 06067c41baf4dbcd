/* Never calls malloc. */
#include "target.h"

int main(void)
{
	ready();
	return verdict();
}
