/* Made-up methods, and their GC info. */
#pragma once

#include "libclr/formats/gcinfo.h"
#include "tests/encoders/writer.h"

enum {
	MODEL_MOST_CODE = 600,
	MODEL_MOST_SLOTS = 64,
};

struct gc_model {
	struct rs_gcinfo header; /* only what the table says */
	struct rs_gc_slot slots[MODEL_MOST_SLOTS];
	struct {
		enum rs_gc_point point;
		uint64_t live; /* a bit for each tracked slot */
	} at[MODEL_MOST_CODE];
	uint64_t chance; /* also chooses among equal encodings */
};

void gc_model_make(struct gc_model *model, uint64_t seed);
void gc_model_encode(struct gc_model *model, struct writer *to);
