/* Files come from the image or from its source, as descriptors: nothing here opens a path. */
#include "libimage/elf/module_files.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <zlib.h>

#include "libimage/elf/module_state.h"
#include "protocol/wire.h"

enum {
	CANDIDATES_MAX = 32
};

static void open_file(struct rs_elf_file *file, int fd, bool owns_fd)
{
	*file = (struct rs_elf_file){ .sought = true, .owns_fd = owns_fd, .fd = fd };
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
}

static void close_file(struct rs_elf_file *file)
{
	elf_end(file->elf);
	if (file->owns_fd)
		rs_close(&file->fd);
	*file = (struct rs_elf_file){ .sought = true };
}

static bool matches(Elf *elf, const struct rs_need_file *query, const GElf_Word *checksum)
{
	const void *id = NULL;
	size_t size = 0;

	if (elf_kind(elf) != ELF_K_ELF)
		return false;
	if (query->build_id_size > 0)
		return dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)query->build_id_size &&
		       memcmp(id, query->build_id, query->build_id_size) == 0;
	if (!checksum) /* a binary of which only the path is known */
		return true;
	const char *bytes = elf_rawfile(elf, &size);

	return bytes && crc32_z(0, (const Bytef *)bytes, size) == *checksum;
}

static void ask(struct rs_image *image, struct rs_elf_file *file, struct rs_need_file query,
		const GElf_Word *checksum)
{
	file->sought = true;
	if (!image->source || !image->source->open)
		return;
	for (query.attempt = 0; query.attempt < CANDIDATES_MAX; query.attempt++) {
		int fd = image->source->open(image->source, &query);

		if (fd < 0)
			return;
		open_file(file, fd, true);
		if (matches(file->elf, &query, checksum))
			return;
		close_file(file);
	}
}

static struct rs_need_file query_for(const struct rs_module *module, enum rs_need_kind kind)
{
	return (struct rs_need_file){ .kind = kind,
				      .build_id = module->build_id,
				      .build_id_size = module->build_id_size,
				      .path = module->path,
				      .link = "" };
}

Elf *rs_module_binary(struct rs_image *image, struct rs_module_state *state, bool may_ask)
{
	if (state->binary.sought || !rs_mapping_has_file(state->first_mapping))
		return state->binary.elf;
	int fd = rs_image_file(image, state->first_mapping);

	if (fd >= 0)
		open_file(&state->binary, fd, false);
	else if (may_ask)
		ask(image, &state->binary, query_for(&state->module, RS_NEED_BINARY), NULL);
	return state->binary.elf;
}

Elf *rs_module_elf(struct rs_modules *modules, const struct rs_module *module)
{
	/* Without a build id, a file at the same path may be another. Only a module whose pages
	 * cannot be had otherwise takes that risk, in rs_module_read_missing. */
	return rs_module_binary(modules->image, rs_module_state(modules, module),
				module->build_id_size > 0);
}

Elf *rs_module_debug_elf(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_elf_file *debug = &rs_module_state(modules, module)->debug;

	if (debug->sought)
		return debug->elf;
	struct rs_need_file query = query_for(module, RS_NEED_DEBUG);
	Elf *binary = rs_module_elf(modules, module);
	GElf_Word checksum = 0;
	const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &checksum) : NULL;

	query.link = link ? link : "";
	if (link || module->build_id_size > 0)
		ask(modules->image, debug, query, &checksum);
	debug->sought = true;
	return debug->elf;
}

static Dwarf *begin_dwarf(Elf *elf)
{
	return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

static void open_attached(const struct rs_image *image, const struct rs_module *module,
			  enum rs_attachment_kind kind, struct rs_elf_file *file)
{
	struct rs_cursor attached = rs_image_attachment(image, module->range.start, kind);

	if (attached.left > 0 && !file->elf)
		*file = (struct rs_elf_file){
			.sought = true, .elf = elf_memory((char *)attached.at, attached.left)
		};
}

static void join_shared_dwarf(struct rs_image *image, struct rs_module_state *state)
{
	struct rs_need_file query = query_for(&state->module, RS_NEED_DEBUG);
	const void *id = NULL;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(state->dwarf, &query.link, &id);

	if (size <= 0 || (size_t)size > sizeof state->module.build_id)
		return;
	query.build_id = id;
	query.build_id_size = (size_t)size;
	ask(image, &state->shared_debug, query, NULL);
	open_attached(image, &state->module, RS_ATTACHED_SHARED_DWARF, &state->shared_debug);
	state->shared_dwarf = begin_dwarf(state->shared_debug.elf);
	if (state->shared_dwarf)
		dwarf_setalt(state->dwarf, state->shared_dwarf);
}

Dwarf *rs_module_dwarf(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_module_state *state = rs_module_state(modules, module);

	if (state->dwarf_sought)
		return state->dwarf;
	state->dwarf_sought = true;
	state->dwarf = begin_dwarf(rs_module_elf(modules, module));
	if (!state->dwarf)
		state->dwarf = begin_dwarf(rs_module_debug_elf(modules, module));
	if (!state->dwarf) {
		open_attached(modules->image, module, RS_ATTACHED_DWARF, &state->attached);
		state->dwarf = begin_dwarf(state->attached.elf);
	}
	if (state->dwarf)
		join_shared_dwarf(modules->image, state);
	return state->dwarf;
}

Elf *rs_module_shared_dwarf_elf(struct rs_modules *modules, const struct rs_module *module)
{
	return rs_module_state(modules, module)->shared_debug.elf;
}

/* Each is its address in the file, its size, and its name with a final zero. */
struct rs_bytes rs_module_pack_sections(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_cursor recorded =
		rs_image_attachment(modules->image, module->range.start, RS_ATTACHED_SECTIONS);
	Elf *elf = recorded.left ? NULL : rs_module_elf(modules, module);
	struct rs_bytes packed = { 0 };
	size_t names;

	rs_bytes_append(&packed, recorded.at, recorded.left);
	if (!elf && recorded.left == 0)
		elf = rs_module_debug_elf(modules, module);
	for (Elf_Scn *section = NULL;
	     elf && elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;

		if (!name)
			continue;
		rs_bytes_append(&packed, (uint64_t[]){ header.sh_addr, header.sh_size },
				2 * sizeof(uint64_t));
		rs_bytes_append(&packed, name, strlen(name) + 1);
	}
	return packed;
}

struct rs_range rs_module_section(struct rs_modules *modules, const struct rs_module *module,
				  const char *name)
{
	RS_CLEANUP(rs_bytes_free) struct rs_bytes packed = rs_module_pack_sections(modules, module);
	struct rs_cursor in = rs_cursor_over(packed.at, packed.count);
	struct rs_cursor found;
	uint64_t address;
	uint64_t size;

	while (rs_cursor_u64(&in, &address) && rs_cursor_u64(&in, &size) &&
	       rs_cursor_until(&in, '\0', &found))
		if (rs_cursor_literal(&found, name) && found.left == 0)
			return rs_range_overlap((struct rs_range){ module->bias + address,
								   module->bias + address + size },
						module->range);
	return (struct rs_range){ 0 };
}

void rs_module_close_files(struct rs_module_state *state)
{
	dwarf_end(state->dwarf);
	dwarf_end(state->shared_dwarf);
	close_file(&state->shared_debug);
	close_file(&state->attached);
	close_file(&state->debug);
	close_file(&state->binary);
}
