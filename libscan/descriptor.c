#include "libscan/descriptor.h"

#include "arch/x86_64/abi.h"

/* Above the descriptor lie only padding for the TLS's alignment, and musl's table of keys. */
#define MOST_ABOVE (3 * RS_PAGE)

bool rs_is_descriptor(const struct rs_memory *memory, uint64_t address)
{
	uint64_t first;

	return rs_memory_word(memory, address, &first) && first == address && address != 0;
}

/* glibc keeps stackblock and stackblock_size side by side, and musl map_base and map_size. Their
 * offset differs among versions, so we look for the pair that encloses the descriptor. */
struct rs_range rs_descriptor_stack_block(const struct rs_memory *memory, uint64_t descriptor)
{
	uint64_t words[RS_DESCRIPTOR_SIZE / RS_WORD];
	size_t count = rs_memory_read(memory, descriptor, words, sizeof words) / RS_WORD;

	for (size_t i = 1; i + 1 < count && words[0] == descriptor; i++) {
		struct rs_range block = { words[i], words[i] + words[i + 1] };

		if (words[i + 1] < words[i] && block.start + RS_PAGE < descriptor &&
		    rs_range_holds(block, descriptor) && block.end - descriptor < MOST_ABOVE)
			return block;
	}
	return (struct rs_range){ 0 };
}
