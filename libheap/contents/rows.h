/* An object's contents as rows, and what the writers of rows share. */
#pragma once

#include "libheap/types/namer.h"
#include "protocol/rootscan.h"

enum {
	RS_PHRASE_SIZE = 512
};

/* Whether a pointer's type speaks for text. */
enum rs_text_odds {
	RS_TEXT_NO,
	RS_TEXT_MAYBE,
	RS_TEXT_LIKELY
};

struct rs_listing {
	struct rs_types *types;
	struct rs_range object;
	uint64_t focus; /* the address that was asked about, which no cut leaves out */
	uint64_t limit; /* of the rows of one array, container or run of words */
	bool contents;  /* else no number and no text is given */
	int (*put)(void *context, const struct rootscan_member *row);
	void *context;
	int status; /* of the first put that failed; no row follows it */
	uint64_t rows;
};

/* Fills in the row's offset, and leaves out what `contents` forbids. */
void rs_listing_put(struct rs_listing *listing, struct rootscan_member row);
/* The most bytes of text that a row may have. */
size_t rs_listing_text_size(const struct rs_listing *listing);
/* Puts the row with the text of `range`, as far as that has no zero and the limit allows. */
void rs_listing_put_text(struct rs_listing *listing, struct rootscan_member row,
			 struct rs_range range, bool ends_at_zero);
/* Puts the row with what `pointer` points to, and with the text there. */
void rs_listing_put_pointer(struct rs_listing *listing, struct rootscan_member row,
			    uint64_t pointer, enum rs_text_odds odds);

/* The captured prefix, with the constants of modules. */
size_t rs_listing_read(const struct rs_listing *listing, uint64_t address, void *into, size_t size);
/* How many items of `size` bytes, from the start of `range` on, equal the first. At least 1. */
uint64_t rs_listing_count_equal(const struct rs_listing *listing, struct rs_range range,
				uint64_t size);

/* Says what lies at an address, such as "session+0x8" or "stack of thread 7". False if nothing is
 * mapped there. */
bool rs_describe_address(struct rs_types *types, uint64_t address, char phrase[RS_PHRASE_SIZE]);

/* words.c: memory of no known type. */
void rs_list_words(struct rs_listing *listing, struct rs_range range, uint32_t depth,
		   uint64_t limit);
/* What to say in place of the stack protector's value or the pointer guard; else NULL. A report
 * gets passed around, and these two protect the process for as long as it runs. */
const char *rs_name_of_secret(const struct rs_listing *listing, uint64_t word);
