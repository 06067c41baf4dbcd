/* For inputs that are edits to the words of an image. A site is a word that is worth editing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	MOST_EDITS = 32
};

enum operation {
	SET,
	ADD,
	FLIP_BIT,
	COPY,         /* another site's word */
	POINT,        /* at another site */
	POINT_MASKED, /* as glibc's singly linked lists do */
	OPERATIONS
};

struct edit {
	uint64_t large;
	uint32_t site, other_site;
	int16_t small;
	int8_t words_away; /* from the site, where its neighbours matter too */
	uint8_t operation;
};

struct site {
	uint64_t address;
	uint64_t word;
};

static inline uint64_t edited(const struct edit *edit, struct site site, struct site other)
{
	uint64_t near_other = other.address + (uint64_t)(edit->small % 128);

	switch (edit->operation % OPERATIONS) {
	case SET:
		return edit->large;
	case ADD:
		return site.word + (uint64_t)edit->small;
	case FLIP_BIT:
		return site.word ^ UINT64_C(1) << (edit->large % 64);
	case COPY:
		return other.word;
	case POINT:
		return near_other;
	default:
		return near_other ^ site.address >> 12;
	}
}

/* What one input has overwritten, so that the next finds the image whole. */
struct changes {
	struct {
		uint64_t *place;
		uint64_t word;
	} at[MOST_EDITS];
	size_t count;
};

static inline void change(struct changes *changes, uint64_t *place, uint64_t word)
{
	changes->at[changes->count].place = place;
	changes->at[changes->count++].word = *place;
	*place = word;
}

static inline void undo(struct changes *changes)
{
	while (changes->count > 0) {
		changes->count--;
		*changes->at[changes->count].place = changes->at[changes->count].word;
	}
}
