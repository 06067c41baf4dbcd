/* One group of each kind that a report on leaks describes, each of another size. */
#include "target.h"

static slot middle __attribute__((used));

STEP void setup(void)
{
	for (int i = 0; i < 5; i++)
		((slot *)leak(24))[1] = leak(1000);
	for (int i = 0; i < 4; i++)
		snprintf(leak(56), 56, "a \"[*\\ #key=%d\n", i);

	slot *first = leak(40), *second = leak(40);

	first[0] = (void *)second;
	second[0] = (void *)first;
	first[2] = (void *)&middle;
	middle = (char *)live(200) + 16;
}

int main(void)
{
	setup();
	ready();
	return verdict();
}
