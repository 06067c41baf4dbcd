/* Memory under MADV_DONTDUMP holds the only pointer to a block, and nothing points to that memory.
 */
#include "target.h"

STEP void setup(void)
{
	slot *table = map(1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE);

	CHECK(madvise((void *)table, 1 << 20, MADV_DONTDUMP) == 0);
	table[700] = live(48);
	control();
}

int main(void)
{
	setup();
	ready();
	return verdict();
}
