#include "libclr/formats/r2r.h"

#include "arch/arch.h"
#include "libclr/formats/gcinfo.h"

enum {
	R2R_MAGIC = 0x525452,
	MOST_SECTIONS = 256,
	MOST_IMPORT_SECTIONS = 256,
	IMPORT_SECTION_SIZE = 20,
	UNWIND_CHAINED = 4,
};

static struct rs_pe_span *section_for(struct rs_r2r *r2r, uint32_t type)
{
	switch (type) {
	case 101:
		return &r2r->imports;
	case 102:
		return &r2r->functions;
	case 103:
		return &r2r->method_entries;
	case 109:
		return &r2r->instance_entries;
	case 120:
		return &r2r->hot_cold_map;
	default:
		return NULL;
	}
}

static void read_sections(struct rs_r2r *r2r, struct rs_bits *bits)
{
	uint32_t count = rs_bits_read(bits, 32);

	for (uint32_t i = 0; i < count && rs_bits_require(bits, count <= MOST_SECTIONS); i++) {
		struct rs_pe_span *section = section_for(r2r, rs_bits_read(bits, 32));
		uint32_t rva = rs_bits_read(bits, 32), size = rs_bits_read(bits, 32);
		uint64_t address;

		if (section && size > 0 &&
		    rs_bits_require(bits, rs_pe_address(&r2r->pe, rva, size, &address)))
			*section = (struct rs_pe_span){ rva, size };
	}
}

enum rs_decoded rs_r2r_open(struct rs_r2r *r2r, const struct rs_pe *pe)
{
	struct rs_bits bits = rs_pe_bits(pe, pe->native_header.rva);

	*r2r = (struct rs_r2r){ .pe = *pe };
	if (pe->native_header.size == 0 || pe->machine != RS_R2R_MACHINE)
		return RS_DECODE_ABSENT;
	rs_bits_require(&bits, rs_bits_read(&bits, 32) == R2R_MAGIC);
	r2r->major = (uint16_t)rs_bits_read(&bits, 16);
	r2r->minor = (uint16_t)rs_bits_read(&bits, 16);
	r2r->flags = rs_bits_read(&bits, 32);
	/* Previews of .NET 10 changed version 4 until 13; its release accepts only 16. */
	r2r->gcinfo_version = r2r->major >= 13 && r2r->major <= 16 ? RS_GCINFO_VERSION : 0;
	read_sections(r2r, &bits);
	r2r->table =
		(struct rs_function_table){ pe->input, rs_pe_bits(pe, r2r->functions.rva).address,
					    r2r->functions.size / sizeof(struct rs_r2r_function) };
	r2r->import_section_count = r2r->imports.size / IMPORT_SECTION_SIZE;
	if (!rs_bits_require(&bits, r2r->import_section_count <= MOST_IMPORT_SECTIONS))
		return bits.result;
	return r2r->table.count > 0 ? RS_DECODED : RS_DECODE_ABSENT;
}

enum rs_decoded rs_function_table_get(const struct rs_function_table *table, uint32_t index,
				      struct rs_r2r_function *function)
{
	if (index >= table->count)
		return RS_DECODE_ABSENT;
	return rs_input_copy(&table->input, table->address + index * sizeof *function, function,
			     sizeof *function)
		       ? RS_DECODED
		       : RS_DECODE_UNREADABLE;
}

enum rs_decoded rs_function_table_find(const struct rs_function_table *table, uint32_t rva,
				       uint32_t *index, struct rs_r2r_function *function)
{
	for (uint32_t low = 0, high = table->count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		enum rs_decoded result = rs_function_table_get(table, middle, function);

		if (result != RS_DECODED)
			return result;
		if (rva < function->begin) {
			high = middle;
		} else if (rva >= function->end) {
			low = middle + 1;
		} else {
			*index = middle;
			return RS_DECODED;
		}
	}
	return RS_DECODE_ABSENT;
}

enum rs_decoded rs_gcinfo_after(struct rs_bits unwind_info, uint64_t *address)
{
	struct rs_bits *bits = &unwind_info;
	uint32_t version = rs_bits_read(bits, 3), flags = rs_bits_read(bits, 5), codes;

	rs_bits_seek_byte(bits, 2);
	codes = rs_bits_read(bits, 8);
	/* The header, the codes in pairs, and the RVA of the personality routine. */
	*address = bits->address + 4 + (codes + 1) / 2 * UINT64_C(4) + 4;
	rs_bits_require(bits, version == 1 && !(flags & UNWIND_CHAINED));
	return bits->result;
}

enum rs_decoded rs_r2r_gcinfo(const struct rs_r2r *r2r, const struct rs_r2r_function *function,
			      uint64_t *address)
{
	return rs_gcinfo_after(rs_pe_bits(&r2r->pe, function->unwind_info), address);
}

enum rs_decoded rs_r2r_imports(const struct rs_r2r *r2r, uint32_t index,
			       struct rs_r2r_imports *imports)
{
	_Static_assert(sizeof *imports == IMPORT_SECTION_SIZE, "it is read as it is");

	if (index >= r2r->import_section_count)
		return RS_DECODE_ABSENT;
	return rs_pe_copy(&r2r->pe, r2r->imports.rva + index * IMPORT_SECTION_SIZE, imports,
			  sizeof *imports);
}
