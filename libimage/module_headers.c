/* A module as its program headers describe it. They are read as loaded, not through libelf, since
 * there may be no file. */
#include <string.h>

#include "arch/arch.h"
#include "libimage/module_state.h"

enum {
	SEGMENTS_MAX = 128,
	NOTES_SIZE_MAX = 1024
};

/* No user address is as high, so sums of smaller numbers cannot overflow. */
#define ADDRESS_LIMIT (UINT64_C(1) << 57)

struct segments {
	Elf64_Phdr at[SEGMENTS_MAX];
	size_t count;
};

static bool read_loaded(struct rs_image *image, struct rs_module_state *state, uint64_t address,
			void *into, size_t length)
{
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, address);

	return mapping &&
	       (rs_memory_read(&image->memory, address, into, length) == length ||
		rs_module_read_missing(image, state, mapping, address, into, length) == length);
}

static bool read_segments(struct rs_image *image, struct rs_module_state *state,
			  struct segments *segments)
{
	uint64_t start = state->first_mapping->range.start;
	Elf64_Ehdr header;

	if (!read_loaded(image, state, start, &header, sizeof header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != RS_ELF_MACHINE ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
	    header.e_phentsize != sizeof(Elf64_Phdr) || header.e_phnum > SEGMENTS_MAX ||
	    header.e_phoff >= ADDRESS_LIMIT)
		return false;
	segments->count = header.e_phnum;
	return read_loaded(image, state, start + header.e_phoff, segments->at,
			   segments->count * sizeof(Elf64_Phdr));
}

static struct rs_range place_of(const struct rs_module *module, const Elf64_Phdr *segment)
{
	uint64_t start = module->bias + segment->p_vaddr;

	if (start >= ADDRESS_LIMIT || segment->p_memsz >= ADDRESS_LIMIT)
		return (struct rs_range){ 0 };
	return (struct rs_range){ start, start + segment->p_memsz };
}

/* Tells a loaded object from the same file mapped as data. */
static bool is_loaded(const struct rs_image *image, const struct rs_module_state *state,
		      const Elf64_Phdr *segment, struct rs_range place)
{
	const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, place.start);

	if (place.start < state->module.range.end ||
	    !rs_mappings_find(&image->mappings, place.end - 1))
		return false;
	if (!mapping || ((segment->p_flags & PF_X) && !(mapping->access & RS_EXECUTE)))
		return false;
	if (segment->p_filesz == 0)
		return true;
	if (!rs_mappings_share_file(mapping, state->first_mapping))
		return !rs_mapping_has_file(mapping); /* moved to huge pages */
	return mapping->offset + (place.start - mapping->range.start) == segment->p_offset;
}

static bool place_segments(const struct rs_image *image, struct rs_module_state *state,
			   const struct segments *segments)
{
	struct rs_module *module = &state->module;
	uint64_t start = state->first_mapping->range.start;

	module->range = (struct rs_range){ start, start };
	for (size_t i = 0; i < segments->count; i++) {
		const Elf64_Phdr *segment = &segments->at[i];

		if (segment->p_type != PT_LOAD || segment->p_memsz == 0)
			continue;
		if (module->range.end == start)
			module->bias = start - rs_align_down(segment->p_vaddr, RS_PAGE);
		struct rs_range place = place_of(module, segment);

		if (rs_range_size(place) == 0 || !is_loaded(image, state, segment, place))
			return false;
		module->range.end = place.end;
		if (segment->p_flags & PF_W) {
			module->data.start = module->data.end ? module->data.start : place.start;
			module->data.end = place.end;
		}
	}
	return module->range.end > start;
}

static void find_build_id(struct rs_module *module, struct rs_cursor notes, uint64_t alignment)
{
	Elf64_Nhdr note;
	struct rs_cursor name;
	struct rs_cursor content;

	while (rs_cursor_copy(&notes, &note, sizeof note) &&
	       rs_cursor_take(&notes, note.n_namesz, &name) &&
	       rs_cursor_skip(&notes, -(sizeof note + note.n_namesz) % alignment) &&
	       rs_cursor_take(&notes, note.n_descsz, &content)) {
		if (note.n_type == NT_GNU_BUILD_ID && name.left == sizeof ELF_NOTE_GNU &&
		    rs_cursor_literal(&name, ELF_NOTE_GNU) &&
		    content.left <= sizeof module->build_id) {
			module->build_id_size = content.left;
			rs_cursor_copy(&content, module->build_id, content.left);
			return;
		}
		rs_cursor_skip(&notes, -(uint64_t)note.n_descsz % alignment);
	}
}

static void note_segment(struct rs_image *image, struct rs_module_state *state,
			 const Elf64_Phdr *segment)
{
	struct rs_module *module = &state->module;
	struct rs_range place = rs_range_overlap(place_of(module, segment), module->range);
	uint8_t notes[NOTES_SIZE_MAX];
	size_t size = rs_min(rs_range_size(place), sizeof notes);

	if (segment->p_type == PT_TLS) {
		module->tls_size = segment->p_memsz;
		module->tls_align = segment->p_align;
	} else if (segment->p_type == PT_GNU_EH_FRAME && size > 0) {
		module->eh_frame_hdr = place;
	} else if (segment->p_type == PT_DYNAMIC) {
		state->dynamic = place;
	} else if (segment->p_type == PT_NOTE && size > 0 && module->build_id_size == 0 &&
		   read_loaded(image, state, place.start, notes, size)) {
		find_build_id(module, rs_cursor_over(notes, size),
			      segment->p_align == RS_WORD ? RS_WORD : sizeof(Elf64_Word));
	}
}

bool rs_module_read_headers(struct rs_image *image, struct rs_module_state *state)
{
	struct segments segments;

	if (!read_segments(image, state, &segments) || !place_segments(image, state, &segments))
		return false;
	for (size_t i = 0; i < segments.count; i++)
		note_segment(image, state, &segments.at[i]);
	state->module.executable =
		rs_range_holds(state->module.range, rs_image_auxv(image, AT_ENTRY));
	return true;
}
