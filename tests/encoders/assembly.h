/* A small ReadyToRun image, Shop.dll, and GCRefMaps. */
#pragma once

#include "libclr/formats/gcrefmap.h"
#include "tests/encoders/writer.h"

/* Its types:   1 <Module>, 2 Shop.Cart, 3 Shop.Cart+Line (a struct), 4 Shop.Size (an enum).
 * Its methods: 1 Shop.Cart.Add(object, ref int), 2 Shop.Cart.Sort, and from 3 on
 *              Shop.Cart+Line.Total.
 * Its runtime functions, of 16 bytes every 32: 0 the body of Add, 1 a funclet of it, 2 an
 * instantiation of Sort, 3 one of another assembly's, 4 method SAMPLE_METHODS, 5 Add's cold part.
 */
enum {
	SAMPLE_METHODS = 20,
	SAMPLE_FUNCTIONS = 6,
	SAMPLE_CODE = 0x2100,   /* an RVA */
	SAMPLE_CELLS = 0x10000, /* an RVA. Cell n passes an object in register n % 5. */
};

struct sample {
	enum rs_pe_layout layout;
	bool wide_heaps;
	uint32_t parameters; /* rows of Param, which widen other tables' columns */
	uint32_t cells;
};

void put_sample_assembly(const struct sample *sample, struct writer *to);

/* `arguments` are in the order of their offsets. */
void put_gcrefmap(const struct rs_arguments *arguments, struct writer *to);
