/* The headers of a PE image that holds a .NET assembly. */
#pragma once

#include "libclr/formats/bits.h"

enum rs_pe_layout {
	RS_PE_FILE,   /* as on disk */
	RS_PE_MAPPED, /* each section at its RVA */
};

enum {
	RS_PE_MOST_SECTIONS = 16
};

struct rs_pe_span {
	uint32_t rva, size;
};

struct rs_pe {
	struct rs_input input;
	uint64_t base;
	enum rs_pe_layout layout;
	uint16_t machine;
	uint32_t image_size;
	struct rs_pe_span metadata;
	struct rs_pe_span native_header; /* ReadyToRun's; empty in an image of IL alone */
	uint32_t section_count;
	struct rs_pe_section {
		uint32_t rva, size, file_offset, file_size;
	} sections[RS_PE_MOST_SECTIONS];
};

/* Reads the first page, and the one with the CLI header. RS_DECODE_ABSENT: a PE image without
 * managed code. Nothing is allocated, here or by what is opened on it, so there is no close. */
enum rs_decoded rs_pe_open(struct rs_pe *pe, struct rs_input input, uint64_t base,
			   enum rs_pe_layout layout);

/* Where the input has these bytes. False unless they lie in one section. */
bool rs_pe_address(const struct rs_pe *pe, uint32_t rva, uint32_t size, uint64_t *address);

enum rs_decoded rs_pe_copy(const struct rs_pe *pe, uint32_t rva, void *into, uint32_t size);

/* A reader from an RVA to the end of its section; one that has failed, if it is in none. */
struct rs_bits rs_pe_bits(const struct rs_pe *pe, uint32_t rva);
