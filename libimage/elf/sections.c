#include "libimage/elf/sections.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <zstd.h>

#include "base/leash.h"

enum {
	COMPRESSED_BY_ZSTD = 2,  /* ELFCOMPRESS_ZSTD, which older headers lack */
	MOST_COMPRESSION = 1024, /* as much as zlib can do; tables and DWARF reach a tenth of it */
	MOST_XZ_MEMORY = 128 << 20,
};

Elf_Scn *rs_elf_section(Elf *elf, const char *name)
{
	size_t names;

	for (Elf_Scn *section = NULL;
	     elf && elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *found = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
					    ? elf_strptr(elf, names, header.sh_name)
					    : NULL;

		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

static Elf_Data *data_of(Elf *elf, const char *name)
{
	Elf_Data *data = elf_getdata(rs_elf_section(elf, name), NULL);

	return data && data->d_buf ? data : NULL;
}

static struct rs_cursor contents_of(Elf *elf, const char *name)
{
	const Elf_Data *data = data_of(elf, name);

	return data ? rs_cursor_over(data->d_buf, data->d_size) : (struct rs_cursor){ 0 };
}

bool rs_elf_has_dwarf(Elf *elf)
{
	return rs_elf_section(elf, ".debug_info") || rs_elf_section(elf, ".zdebug_info");
}

bool rs_elf_is_compressed(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
			return true;
	return rs_elf_section(elf, ".zdebug_info") || rs_elf_section(elf, ".zdebug_str");
}

static bool read_leb128(struct rs_cursor *in, uint64_t *value)
{
	uint8_t byte = 0x80;

	*value = 0;
	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		if (shift >= 64 || !rs_cursor_copy(in, &byte, 1))
			return false;
		*value |= (uint64_t)(byte & 0x7f) << shift;
	}
	return true;
}

/* .debug_sup has a version, which end of the link this file is, a path and a checksum. */
static struct rs_shared_link read_debug_sup(Elf *elf, bool of_supplement)
{
	struct rs_cursor in = contents_of(elf, ".debug_sup");
	struct rs_cursor path;
	struct rs_cursor id;
	uint8_t is_supplement;
	uint64_t size;

	if (rs_cursor_skip(&in, sizeof(uint16_t)) && rs_cursor_copy(&in, &is_supplement, 1) &&
	    is_supplement == of_supplement && rs_cursor_until(&in, '\0', &path) &&
	    read_leb128(&in, &size) && rs_cursor_take(&in, size, &id))
		return (struct rs_shared_link){ (const char *)path.at, id };
	return (struct rs_shared_link){ 0 };
}

struct rs_cursor rs_elf_identity(Elf *elf)
{
	const void *id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	return size > 0 ? rs_cursor_over(id, (size_t)size) : read_debug_sup(elf, true).id;
}

struct rs_shared_link rs_dwarf_shared_link(Dwarf *dwarf)
{
	const char *path = NULL;
	const void *id = NULL;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id);

	return size > 0 ? (struct rs_shared_link){ path, rs_cursor_over(id, (size_t)size) }
			: read_debug_sup(dwarf_getelf(dwarf), false);
}

/* Gives `bytes` to the file, whose section they are from now on. */
static bool replace(struct rs_elf_file *file, Elf_Data *data, void *bytes, size_t size)
{
	if (!rs_array_push(file, bytes)) {
		free(bytes);
		return false;
	}
	data->d_buf = bytes;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	return true;
}

/* libdw unpacks what zlib compressed, but zstd's only from 0.189 on, and only in some builds. */
static void unpack_zstd(struct rs_elf_file *file, Elf_Scn *section)
{
	GElf_Chdr packing;
	GElf_Shdr header;
	Elf_Data *data = gelf_getchdr(section, &packing) && packing.ch_type == COMPRESSED_BY_ZSTD
				 ? elf_getdata(section, NULL)
				 : NULL;

	if (!data || data->d_size < sizeof packing || !gelf_getshdr(section, &header) ||
	    packing.ch_size / MOST_COMPRESSION > data->d_size)
		return;
	void *bytes = malloc(packing.ch_size);

	if (!bytes || ZSTD_decompress(bytes, packing.ch_size, (char *)data->d_buf + sizeof packing,
				      data->d_size - sizeof packing) != packing.ch_size) {
		free(bytes);
	} else if (replace(file, data, bytes, packing.ch_size)) {
		header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
}

static bool copy_leb128(struct rs_cursor *in, struct rs_bytes *out, uint64_t *value)
{
	const uint8_t *start = in->at;
	bool done = read_leb128(in, value);

	rs_bytes_append(out, start, (size_t)(in->at - start));
	return done;
}

/* Copies one table of abbreviations, with DW_FORM_GNU_ref_alt for each DW_FORM_ref_sup4. */
static bool respell_table(struct rs_cursor *in, struct rs_bytes *out)
{
	static const uint8_t ref_alt[] = { 0x80 | (DW_FORM_GNU_ref_alt & 0x7f),
					   DW_FORM_GNU_ref_alt >> 7 };
	uint64_t code;
	uint64_t tag;
	uint64_t has_children;
	uint64_t other;
	uint64_t form;

	while (copy_leb128(in, out, &code)) {
		if (code == 0)
			return true;
		if (!copy_leb128(in, out, &tag) || !copy_leb128(in, out, &has_children))
			return false;
		do {
			if (!copy_leb128(in, out, &other))
				return false;
			size_t form_at = out->count;

			if (!copy_leb128(in, out, &form) ||
			    (form == DW_FORM_implicit_const && !copy_leb128(in, out, &other)))
				return false;
			if (form == DW_FORM_ref_sup4) {
				out->count = form_at;
				rs_bytes_append(out, ref_alt, sizeof ref_alt);
			}
		} while (form != 0);
	}
	return false;
}

struct moved_table {
	uint64_t from;
	uint32_t to;
};

static bool lies_before(const void *table, uint64_t offset)
{
	return ((const struct moved_table *)table)->from < offset;
}

/* libdw follows DWARF 5's references to a supplementary file into the wrong one, the file that
 * makes them. GNU's form means the same and works, but takes a byte more to name. */
static bool respell_references(struct rs_elf_file *file)
{
	Elf_Data *abbreviations = data_of(file->elf, ".debug_abbrev");
	Elf_Data *info = data_of(file->elf, ".debug_info");
	struct {
		RS_ARRAY_OF(struct moved_table);
	} tables = { 0 };
	struct rs_bytes respelt = { 0 };
	struct rs_bytes units = { 0 };
	bool done = abbreviations && info;

	for (struct rs_cursor in = contents_of(file->elf, ".debug_abbrev"); done && in.left > 0;)
		done = rs_array_push(&tables, (struct moved_table){ abbreviations->d_size - in.left,
								    (uint32_t)respelt.count }) &&
		       respell_table(&in, &respelt);
	for (struct rs_cursor in = contents_of(file->elf, ".debug_info"); done && in.left > 0;) {
		struct rs_cursor unit = { 0 };
		uint32_t length = 0;
		uint32_t table = 0;
		uint8_t head[4] = { 0 }; /* the version; from 5 on, also a type and a size */

		done = rs_cursor_copy(&in, &length, sizeof length) &&
		       rs_cursor_take(&in, length, &unit) && rs_cursor_copy(&unit, head, 2) &&
		       (head[0] < 5 || rs_cursor_copy(&unit, head + 2, 2)) &&
		       rs_cursor_copy(&unit, &table, sizeof table);
		size_t index = rs_array_bisect(&tables, lies_before, table);

		if (!(done = done && index < tables.count && tables.at[index].from == table))
			break;
		rs_bytes_append(&units, &length, sizeof length);
		rs_bytes_append(&units, head, head[0] < 5 ? 2 : 4);
		rs_bytes_append(&units, &tables.at[index].to, sizeof table);
		rs_bytes_append(&units, unit.at, unit.left);
	}
	rs_array_free(&tables);
	if (done && !respelt.failed && !units.failed) {
		done = replace(file, abbreviations, respelt.at, respelt.count);
		return replace(file, info, units.at, units.count) && done;
	}
	rs_bytes_free(&respelt);
	rs_bytes_free(&units);
	return false;
}

/* Packed sections take their full size, and the tables about as much as the entries. */
static uint64_t memory_for_dwarf(Elf *elf)
{
	Elf_Scn *info = rs_elf_section(elf, ".debug_info");
	uint64_t bytes = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Chdr packed;

		if (!gelf_getshdr(section, &header))
			continue;
		bool is_packed = gelf_getchdr(section, &packed) != NULL;
		uint64_t size = rs_min(is_packed ? packed.ch_size : header.sh_size, UINT32_MAX);

		bytes += (is_packed ? size : 0) + (section == info ? size : 0);
	}
	return bytes;
}

Dwarf *rs_elf_begin_dwarf(struct rs_elf_file *file)
{
	if (!file->elf)
		return NULL;
	rs_leash_expect_more(memory_for_dwarf(file->elf));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		unpack_zstd(file, section);
	elf_compress(rs_elf_section(file->elf, ".debug_sup"), 0, 0);
	if (read_debug_sup(file->elf, false).path) {
		elf_compress(rs_elf_section(file->elf, ".debug_abbrev"), 0, 0);
		elf_compress(rs_elf_section(file->elf, ".debug_info"), 0, 0);
		if (!respell_references(file))
			return NULL;
	}
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

Elf *rs_elf_open_mini_debug(Elf *binary, struct rs_elf_file *file)
{
	struct rs_cursor packed = contents_of(binary, ".gnu_debugdata");
	lzma_ret status = file->sought ? LZMA_PROG_ERROR : LZMA_BUF_ERROR;

	file->sought = true;
	for (size_t room = 8 * packed.left;
	     status == LZMA_BUF_ERROR && room > 0 && room <= MOST_COMPRESSION * packed.left;
	     room *= 2) {
		uint64_t most_memory = MOST_XZ_MEMORY;
		uint8_t *bytes = malloc(room);
		size_t taken = 0;
		size_t size = 0;

		status = bytes ? lzma_stream_buffer_decode(&most_memory, 0, NULL, packed.at, &taken,
							   packed.left, bytes, &size, room)
			       : LZMA_MEM_ERROR;
		if (status == LZMA_OK && rs_array_push(file, (void *)bytes))
			file->elf = elf_memory((char *)bytes, size);
		else
			free(bytes);
	}
	return file->elf;
}
