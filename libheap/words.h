/* Going through the words of an image, as when no symbol names an allocator's state. */
#pragma once

#include "libheap/heap.h"

/* Goes through the present words of a range: `while (rs_word_walk_next(&walk))`. */
struct rs_word_walk {
	const struct rs_memory *memory;
	struct rs_range rest; /* aligned */
	uint64_t address;     /* of the word at hand */
	uint64_t word;
	struct rs_extent run;
};

static inline struct rs_word_walk rs_word_walk_over(const struct rs_heap *heap,
						    struct rs_range range)
{
	return (struct rs_word_walk){
		.memory = &heap->subject->image->memory,
		.rest = { rs_align_up(range.start, RS_WORD), rs_align_down(range.end, RS_WORD) },
	};
}

static inline bool rs_word_walk_next(struct rs_word_walk *walk)
{
	while (walk->run.content != RS_PRESENT || walk->run.range.start == walk->run.range.end)
		if (!rs_memory_next(walk->memory, &walk->rest, &walk->run))
			return false;
	walk->address = walk->run.range.start;
	walk->run.range.start += RS_WORD;
	if (walk->run.bytes) {
		memcpy(&walk->word, walk->run.bytes, RS_WORD);
		walk->run.bytes += RS_WORD;
	} else {
		walk->word = rs_pager_word(walk->memory->pager, walk->address);
	}
	return true;
}

/* Whether the module's constants hold `text`. Reads its file, which takes time if that is large. */
bool rs_module_has_text(struct rs_modules *modules, const struct rs_module *module,
			const char *text);
