#include "libclr/formats/pe.h"

#include "base/util.h"

enum {
	DOS_MAGIC = 0x5a4d,
	DOS_PE_OFFSET = 0x3c,
	PE_MAGIC = 0x4550,
	PE32 = 0x10b, /* as compilers write IL for any processor */
	PE32_PLUS = 0x20b,
	OPTIONAL_IMAGE_SIZE = 56,
	PE32_DIRECTORY_COUNT = 92,
	PE32_PLUS_DIRECTORY_COUNT = 108,
	CLI_DIRECTORY = 14,
	CLI_METADATA = 8,
	CLI_NATIVE_HEADER = 64,
};

static struct rs_pe_span read_span(struct rs_bits *bits)
{
	uint32_t rva = rs_bits_read(bits, 32);

	return (struct rs_pe_span){ rva, rs_bits_read(bits, 32) };
}

static void read_sections(struct rs_pe *pe, struct rs_bits *bits, uint32_t count)
{
	if (!rs_bits_require(bits, count <= RS_PE_MOST_SECTIONS))
		return;
	while (pe->section_count < count) {
		struct rs_pe_section *section = &pe->sections[pe->section_count++];

		rs_bits_skip_bytes(bits, 8); /* its name */
		section->size = rs_bits_read(bits, 32);
		section->rva = rs_bits_read(bits, 32);
		section->file_size = rs_bits_read(bits, 32);
		section->file_offset = rs_bits_read(bits, 32);
		rs_bits_skip_bytes(bits, 16);
		rs_bits_require(bits, section->size <= UINT32_MAX - section->rva);
	}
}

/* Returns the CLI header's place, which is empty if there is none. */
static struct rs_pe_span read_optional_header(struct rs_pe *pe, struct rs_bits *bits)
{
	uint64_t start = rs_bits_byte(bits);
	uint32_t magic = rs_bits_read(bits, 16);

	rs_bits_require(bits, magic == PE32 || magic == PE32_PLUS);
	rs_bits_seek_byte(bits, start + OPTIONAL_IMAGE_SIZE);
	pe->image_size = rs_bits_read(bits, 32);
	rs_bits_seek_byte(
		bits, start + (magic == PE32 ? PE32_DIRECTORY_COUNT : PE32_PLUS_DIRECTORY_COUNT));
	if (rs_bits_read(bits, 32) <= CLI_DIRECTORY)
		return (struct rs_pe_span){ 0 };
	rs_bits_skip_bytes(bits, CLI_DIRECTORY * sizeof(struct rs_pe_span));
	return read_span(bits);
}

enum rs_decoded rs_pe_open(struct rs_pe *pe, struct rs_input input, uint64_t base,
			   enum rs_pe_layout layout)
{
	struct rs_bits bits = rs_bits_over(input, base, 64 * RS_KIB);
	uint32_t section_count, optional_size;
	uint64_t sections_at;
	struct rs_pe_span cli;

	*pe = (struct rs_pe){ .input = input, .base = base, .layout = layout };
	rs_bits_require(&bits, rs_bits_read(&bits, 16) == DOS_MAGIC);
	rs_bits_seek_byte(&bits, DOS_PE_OFFSET);
	rs_bits_seek_byte(&bits, rs_bits_read(&bits, 32));
	rs_bits_require(&bits, rs_bits_read(&bits, 32) == PE_MAGIC);
	pe->machine = (uint16_t)rs_bits_read(&bits, 16);
	section_count = rs_bits_read(&bits, 16);
	rs_bits_skip_bytes(&bits, 12);
	optional_size = rs_bits_read(&bits, 16);
	rs_bits_skip_bytes(&bits, 2);
	sections_at = rs_bits_byte(&bits) + optional_size;
	cli = read_optional_header(pe, &bits);
	rs_bits_seek_byte(&bits, sections_at);
	read_sections(pe, &bits, section_count);
	if (!rs_bits_good(&bits))
		return bits.result;
	if (cli.size == 0)
		return RS_DECODE_ABSENT;

	bits = rs_pe_bits(pe, cli.rva);
	rs_bits_seek_byte(&bits, CLI_METADATA);
	pe->metadata = read_span(&bits);
	rs_bits_seek_byte(&bits, CLI_NATIVE_HEADER);
	pe->native_header = read_span(&bits);
	return bits.result;
}

struct rs_bits rs_pe_bits(const struct rs_pe *pe, uint32_t rva)
{
	for (uint32_t i = 0; i < pe->section_count; i++) {
		const struct rs_pe_section *section = &pe->sections[i];
		bool mapped = pe->layout == RS_PE_MAPPED;
		uint64_t size = mapped ? section->size : rs_min(section->size, section->file_size);
		uint64_t start = mapped ? section->rva : section->file_offset;
		uint64_t within = (uint64_t)rva - section->rva;

		if (within < size)
			return rs_bits_over(pe->input, pe->base + start + within, size - within);
	}
	return (struct rs_bits){ .result = RS_DECODE_MALFORMED };
}

bool rs_pe_address(const struct rs_pe *pe, uint32_t rva, uint32_t size, uint64_t *address)
{
	struct rs_bits bits = rs_pe_bits(pe, rva);

	*address = bits.address;
	return rs_bits_good(&bits) && size <= bits.size;
}

enum rs_decoded rs_pe_copy(const struct rs_pe *pe, uint32_t rva, void *into, uint32_t size)
{
	uint64_t address;

	if (!rs_pe_address(pe, rva, size, &address))
		return RS_DECODE_MALFORMED;
	return rs_input_copy(&pe->input, address, into, size) ? RS_DECODED : RS_DECODE_UNREADABLE;
}
