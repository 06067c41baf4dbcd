#include "tests/encoders/assembly.h"

#include "base/util.h"
#include "tests/encoders/gc_table.h"

enum {
	SECTION_RVA = 0x2000,
	SECTION_IN_FILE = 0x200,
};

#define PUT(to, width, ...)                                       \
	put_numbers(to, width, (const uint32_t[]){ __VA_ARGS__ }, \
		    RS_COUNT(((const uint32_t[]){ __VA_ARGS__ })))

static void put_numbers(struct writer *to, unsigned width, const uint32_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		put_bits(to, numbers[i], width);
}

static uint32_t size_of(const struct writer *writer)
{
	return (uint32_t)writer->bytes.count;
}

static void fill_to(struct writer *to, uint32_t size)
{
	while (size_of(to) < size)
		put_bits(to, 0, 8);
}

static void put_extended(struct writer *to, uint32_t number)
{
	put_bits(to, 3, 2);
	do {
		put_bits(to, number, 3);
		number >>= 3;
		put_bits(to, number != 0, 1);
	} while (number != 0);
}

void put_gcrefmap(const struct rs_arguments *arguments, struct writer *to)
{
	struct writer codes = { 0 };
	uint32_t position = 0;
	size_t used = 0;

	for (uint32_t i = 0; i < arguments->count; i++) {
		uint32_t gap = arguments->at[i].offset / 8 - position, kind = arguments->at[i].kind;

		if (gap < 4)
			put_bits(&codes, 0, 2 * gap);
		else
			put_extended(&codes, (gap - 4) * 2);
		if (kind <= RS_ARGUMENT_INTERIOR)
			put_bits(&codes, kind + 1, 2);
		else
			put_extended(&codes, kind == RS_ARGUMENT_METHOD_CONTEXT ? 1 : 3);
		position += gap + 1;
	}
	for (size_t i = 0; i < codes.bits; i++)
		used = codes.bytes.at[i / 8] >> i % 8 & 1 ? i + 1 : used;
	for (size_t i = 0; i < used || i == 0 || i % 7 != 0; i++) {
		put_bits(to, i < used ? (uint64_t)codes.bytes.at[i / 8] >> i % 8 : 0, 1);
		put_bits(to, i + 1 < used, i % 7 == 6);
	}
	rs_bytes_free(&codes.bytes);
}

struct metadata {
	struct writer tables, strings;
	unsigned heap_width;
};

static void put_name(struct metadata *to, const char *name)
{
	put_bits(&to->tables, size_of(&to->strings), to->heap_width);
	put_data(&to->strings, name, strlen(name) + 1);
}

static void put_type_ref(struct metadata *to, uint32_t scope, const char *space, const char *name)
{
	put_bits(&to->tables, scope, 16);
	put_name(to, name);
	put_name(to, space);
}

static void put_type(struct metadata *to, uint32_t flags, const char *space, const char *name,
		     uint32_t base_ref, uint32_t first_method)
{
	put_bits(&to->tables, flags, 32);
	put_name(to, name);
	put_name(to, space);
	PUT(&to->tables, 16, base_ref ? base_ref << 2 | 1 : 0, 1, first_method);
}

static void put_tables(const struct sample *sample, struct metadata *to)
{
	struct writer *tables = &to->tables;

	PUT(tables, 8, 0, 0, 0, 0, 2, 0, sample->wide_heaps ? 7 : 0, 1);
	/* Module, TypeRef, TypeDef, MethodDef, Param, Constant; NestedClass */
	PUT(tables, 32, 0x947, 0x200, 0, 0, 1, 4, 4, SAMPLE_METHODS, sample->parameters, 1, 1);
	put_bits(tables, 0, 16);
	put_name(to, "Shop.dll");
	PUT(tables, to->heap_width, 0, 0, 0);
	put_type_ref(to, 6, "System", "Object");
	put_type_ref(to, 6, "System", "ValueType");
	put_type_ref(to, 6, "System", "Enum");
	put_type_ref(to, 1 << 2 | 3, "", "Inner");
	put_type(to, 0, "", "<Module>", 0, 1);
	put_type(to, 1, "Shop", "Cart", 1, 1);
	put_type(to, 2, "", "Line", 2, 3);
	put_type(to, 1, "Shop", "Size", 3, SAMPLE_METHODS + 1);
	for (uint32_t row = 1; row <= SAMPLE_METHODS; row++) {
		put_bits(tables, 0, 64);
		put_name(to, row == 1 ? "Add" : row == 2 ? "Sort" : "Total");
		put_bits(tables, 1, to->heap_width);
		put_bits(tables, 1, sample->parameters < 1 << 16 ? 16 : 32);
	}
	fill_to(tables, size_of(tables) + sample->parameters * (4 + to->heap_width / 8));
	put_bits(tables, 0, sample->parameters < 1 << 14 ? 32 : 48);
	put_bits(tables, 0, to->heap_width);
	PUT(tables, 16, 3, 2);
}

static void put_metadata(const struct sample *sample, struct writer *to)
{
	static const uint8_t blobs[] = { 0, 6, 0x20, 2, 0x01, 0x1c, 0x10, 0x08 };
	struct metadata parts = { .heap_width = sample->wide_heaps ? 32 : 16 };
	const uint32_t headers = 72;

	put_tables(sample, &parts);
	PUT(to, 32, 0x424a5342, 0x10001, 0, 4, '4', 3 << 16);
	PUT(to, 32, headers, size_of(&parts.tables));
	put_data(to, "#~\0", 4);
	PUT(to, 32, headers + size_of(&parts.tables), size_of(&parts.strings));
	put_data(to, "#Strings\0\0\0", 12);
	PUT(to, 32, headers + size_of(&parts.tables) + size_of(&parts.strings), sizeof blobs);
	put_data(to, "#Blob\0\0", 8);
	put_all(to, &parts.tables);
	put_all(to, &parts.strings);
	put_data(to, blobs, sizeof blobs);
}

static uint32_t next_rva(struct writer *section)
{
	put_padding(section, 4);
	return SECTION_RVA + size_of(section);
}

static struct rs_pe_span since(const struct writer *section, uint32_t rva)
{
	return (struct rs_pe_span){ rva, SECTION_RVA + size_of(section) - rva };
}

/* Function n has n unwind codes, and the GC info of the model with seed n. */
static struct rs_pe_span put_functions(struct writer *section)
{
	static struct gc_model model;
	uint32_t unwind_info[SAMPLE_FUNCTIONS], rva;

	for (uint32_t i = 0; i < SAMPLE_FUNCTIONS; i++) {
		unwind_info[i] = next_rva(section);
		PUT(section, 8, 0x19, 0, i, 0);
		fill_to(section, size_of(section) + 2 * i + 4);
		put_padding(section, 4);
		gc_model_make(&model, i);
		gc_model_encode(&model, section);
	}
	rva = next_rva(section);
	for (uint32_t i = 0; i < SAMPLE_FUNCTIONS; i++)
		PUT(section, 32, SAMPLE_CODE + 32 * i, SAMPLE_CODE + 32 * i + 16, unwind_info[i]);
	return since(section, rva);
}

static struct rs_pe_span put_imports(const struct sample *sample, struct writer *section)
{
	uint32_t maps_rva = next_rva(section), index_size = (sample->cells + 1023) / 1024 * 4, rva;
	struct writer maps = { 0 };

	for (uint32_t i = 0; i < sample->cells; i++) {
		struct rs_arguments arguments = { 1, { { i % 5 * 8, RS_ARGUMENT_OBJECT } } };

		if (i % 1024 == 0)
			put_bits(section, index_size + size_of(&maps), 32);
		put_gcrefmap(&arguments, &maps);
	}
	put_all(section, &maps);
	rva = next_rva(section);
	PUT(section, 32, SAMPLE_CELLS - 8, 8, 8 << 24, 0, 0);
	PUT(section, 32, SAMPLE_CELLS, 8 * sample->cells, 8 << 24, 0, maps_rva);
	return since(section, rva);
}

/* A number below 128 is stored doubled. */
static struct rs_pe_span put_method_entries(struct writer *section)
{
	uint32_t rva = next_rva(section);

	/* The count and two blocks. The first has four left turns to function 0. */
	PUT(section, 8, SAMPLE_METHODS * 4 * 2, 2, 7, 2, 2, 2, 2, 0);
	/* The second has two left turns, a right one, and element 3 alone: function 4, with fixups.
	 */
	PUT(section, 8, 2, 2, (2 * 4 + 2) * 2, 0xff, 3 * 4 * 2, (4 * 4 + 1) * 2);
	return since(section, rva);
}

static struct rs_pe_span put_instance_entries(struct writer *section)
{
	uint32_t foreign = next_rva(section), rva;

	PUT(section, 8, 0x80, 0xc0, 1, 0x12, 5, 9, 3 * 2 * 2);
	rva = next_rva(section);
	/* Two buckets. One points back, the other on, with a number of two bytes. */
	PUT(section, 8, 1 << 2, 3, 5, 8, 0, (foreign - rva - 5) * 2, 0, 2 << 2 | 1, 0);
	PUT(section, 8, 0x44, 0x12, 2 << 2, 2, 1, 0x3e, 2 * 2 * 2);
	return since(section, rva);
}

static struct rs_pe_span put_native_header(const struct sample *sample, struct writer *section)
{
	struct rs_pe_span imports = put_imports(sample, section);
	struct rs_pe_span functions = put_functions(section);
	struct rs_pe_span methods = put_method_entries(section);
	struct rs_pe_span instances = put_instance_entries(section);
	uint32_t cold = next_rva(section);

	PUT(section, 32, 5, 0);
	PUT(section, 32, 0x525452, 16, 0, 6, 100, 0, 0, 101, imports.rva, imports.size, 102,
	    functions.rva, functions.size, 103, methods.rva, methods.size, 109, instances.rva,
	    instances.size, 120, cold, 8);
	return since(section, cold + 8);
}

void put_sample_assembly(const struct sample *sample, struct writer *to)
{
	struct writer section = { 0 };
	struct rs_pe_span metadata, native;
	uint32_t rva, cli;

	fill_to(&section, SAMPLE_CODE - SECTION_RVA + 32 * SAMPLE_FUNCTIONS);
	rva = next_rva(&section);
	put_metadata(sample, &section);
	metadata = since(&section, rva);
	native = put_native_header(sample, &section);
	cli = next_rva(&section);
	PUT(&section, 32, 72, 0, metadata.rva, metadata.size);
	fill_to(&section, cli - SECTION_RVA + 64);
	PUT(&section, 32, native.rva, native.size);

	put_data(to, "MZ", 2);
	fill_to(to, 0x3c);
	PUT(to, 32, 0x40, 0x4550, 1 << 16 | 0xfd1d, 0, 0, 0, 240, 0x20b);
	fill_to(to, 0x58 + 56);
	put_bits(to, SECTION_RVA + size_of(&section), 32);
	fill_to(to, 0x58 + 108);
	put_bits(to, 16, 32);
	fill_to(to, 0x58 + 112 + 14 * 8);
	PUT(to, 32, cli, 72, 0, 0);
	PUT(to, 32, 0, 0, size_of(&section), SECTION_RVA, size_of(&section), SECTION_IN_FILE);
	fill_to(to, sample->layout == RS_PE_FILE ? SECTION_IN_FILE : SECTION_RVA);
	put_all(to, &section);
}
