/* Finding the modules of an image, by their program headers. Those are read as loaded, not through
 * libelf, since there may be no file. */
#include <string.h>

#include "arch/arch.h"
#include "libimage/elf/module_state.h"

enum {
	NEIGHBOURS = 4, /* among which a loaded object has a second mapping */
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

/* False unless the headers in the first mapping describe an object that is loaded there. */
static bool read_headers(struct rs_image *image, struct rs_module_state *state)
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

/* Spares us from reading the first page of every data file. */
static bool may_begin_module(const struct rs_mappings *mappings, size_t index)
{
	const struct rs_mapping *first = &mappings->at[index];

	if (strcmp(first->name, "[vdso]") == 0)
		return true;
	if (!rs_mapping_has_file(first) || first->offset != 0 || (first->access & RS_SHARED))
		return false;
	if (first->access & RS_EXECUTE)
		return true;
	for (size_t i = index + 1; i < mappings->count && i <= index + NEIGHBOURS; i++)
		if (rs_mappings_share_file(first, &mappings->at[i]))
			return true;
	return false;
}

static bool set_path(struct rs_module_state *state)
{
	static const char deleted[] = " (deleted)";
	const char *name = state->first_mapping->name;
	size_t length = strlen(name);

	if (length >= sizeof deleted && strcmp(name + length - strlen(deleted), deleted) == 0)
		length -= strlen(deleted);
	const char *path = strndup(name, length);

	if (!path)
		return false;
	state->module.path = path;
	state->module.name = basename(path);
	return true;
}

static void release(struct rs_module_state *state)
{
	rs_symbol_table_free(&state->symbols);
	rs_symbol_table_free(&state->earlier_symbols);
	rs_module_close_files(state);
	free((char *)state->module.path);
}

/* False only if memory ran out. */
static bool try_module(struct rs_modules *modules, const struct rs_mapping *first)
{
	struct rs_module_state state = { .first_mapping = first };

	if (!rs_array_reserve(modules, modules->count + 1) || !set_path(&state))
		return false;
	if (read_headers(modules->image, &state)) {
		modules->at[modules->count++] = state;
		rs_module_note_consulted(modules->image, first->range.start, 1);
	} else {
		release(&state);
	}
	return true;
}

int rs_modules_open(struct rs_image *image, struct rs_modules **modules, struct rs_error *err)
{
	struct rs_modules *found = calloc(1, sizeof *found);

	*modules = NULL;
	if (!found)
		return rs_fail_memory(err);
	found->image = image;
	elf_version(EV_CURRENT);
	for (size_t i = 0; i < image->mappings.count; i++) {
		const struct rs_mapping *mapping = &image->mappings.at[i];

		if (!rs_modules_find(found, mapping->range.start) &&
		    may_begin_module(&image->mappings, i) && !try_module(found, mapping)) {
			rs_modules_close(found);
			return rs_fail_memory(err);
		}
	}
	*modules = found;
	return 0;
}

const struct rs_module *rs_modules_add_unloaded(struct rs_modules *modules, const char *path,
						struct rs_cursor build_id)
{
	static const struct rs_mapping of_no_open_file = { .name = "/" };
	uint64_t start = (modules->unloaded_count + 1) * RS_UNLOADED_STEP;
	struct rs_module module = { .range = { start, start + RS_UNLOADED_STEP },
				    .bias = start,
				    .unloaded = true };

	if (build_id.left <= sizeof module.build_id)
		module.build_id_size = build_id.left;
	rs_cursor_copy(&build_id, module.build_id, module.build_id_size);
	for (size_t i = 0; i < modules->unloaded_count; i++) {
		const struct rs_module *known = &modules->unloaded[i]->module;

		if (strcmp(known->path, path) == 0 &&
		    memcmp(known->build_id, module.build_id, sizeof module.build_id) == 0)
			return known;
	}
	struct rs_module_state *state =
		modules->unloaded_count < RS_MOST_UNLOADED ? malloc(sizeof *state) : NULL;

	module.path = state ? strdup(path) : NULL;
	if (!module.path) {
		free(state);
		return NULL;
	}
	module.name = basename(module.path);
	*state = (struct rs_module_state){ .module = module, .first_mapping = &of_no_open_file };
	modules->unloaded[modules->unloaded_count++] = state;
	return &state->module;
}

bool rs_modules_follow(struct rs_modules *modules)
{
	for (struct rs_module_state *state = modules->at; state < rs_array_end(modules); state++) {
		const char *path = state->module.path;

		state->first_mapping =
			rs_mappings_find(&modules->image->mappings, state->module.range.start);
		if (!state->first_mapping ||
		    strncmp(state->first_mapping->name, path, strlen(path)) != 0)
			return false;
	}
	return true;
}

void rs_modules_close(struct rs_modules *modules)
{
	if (!modules)
		return;
	for (size_t i = 0; i < modules->count; i++)
		release(&modules->at[i]);
	for (size_t i = 0; i < modules->unloaded_count; i++) {
		release(modules->unloaded[i]);
		free(modules->unloaded[i]);
	}
	rs_array_free(modules);
	free(modules);
}
