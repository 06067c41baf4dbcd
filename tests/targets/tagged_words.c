/* "words 0xSLOT 0xBLOCK": the stack holds the block's address there with the low tags 0, 1, 2 and
 * 3, then with a tag in its top byte, and then an address of code. */
#include "target.h"

int main(void)
{
	uintptr_t block = (uintptr_t)live(48);
	volatile uintptr_t words[] = {
		block, block | 1, block | 2, block | 3, block | 0xabUL << 56, (uintptr_t)scrub
	};

	fact("words", (uintptr_t)words, block);
	ready();
	CHECK(words[0] == block);
	return verdict();
}
