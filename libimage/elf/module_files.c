/* Files come from the image or from its source, as descriptors: nothing here opens a path. */
#include "libimage/elf/module_files.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "libimage/elf/module_state.h"
#include "libimage/elf/sections.h"

enum {
	CANDIDATES_MAX = 64
};

enum worth {
	WORTHLESS,
	SYMBOLS_ONLY,
	ALL_THAT_IS_WANTED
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
	for (size_t i = 0; i < file->count; i++)
		free(file->at[i]);
	rs_array_free(file);
	free(file->path);
	free(file->problem);
	*file = (struct rs_elf_file){ .sought = true };
}

/* Why `elf` is not the file that is wanted, or NULL. */
static const char *mismatch(Elf *elf, const struct rs_wanted_file *wanted)
{
	const struct rs_need_file *need = &wanted->need;
	bool is_debug = need->kind == RS_NEED_DEBUG;
	size_t size = 0;

	if (elf_kind(elf) != ELF_K_ELF || (is_debug && !elf_nextscn(elf, NULL)))
		return "is cut short or damaged";
	struct rs_cursor id = rs_elf_identity(elf);

	if (need->build_id_size > 0 && id.left > 0)
		return id.left == need->build_id_size && memcmp(id.at, need->build_id, id.left) == 0
			       ? NULL
			       : "is of another build";
	if (!is_debug) /* of a binary without a build id, only the path is known */
		return need->build_id_size > 0 ? "is of another build" : NULL;
	const char *bytes = elf_rawfile(elf, &size);

	return bytes && !wanted->shared && *need->link &&
			       crc32_z(0, (const Bytef *)bytes, size) == wanted->checksum
		       ? NULL
		       : "is of another build, by its checksum";
}

/* A stripped program has the build id of its debug file, and may have its name. */
static enum worth worth_of(Elf *elf, const struct rs_wanted_file *wanted)
{
	if (wanted->need.kind != RS_NEED_DEBUG || wanted->shared || rs_elf_has_dwarf(elf))
		return ALL_THAT_IS_WANTED;
	return rs_elf_section(elf, ".symtab") ? SYMBOLS_ONLY : WORTHLESS;
}

static void note_problem(struct rs_elf_file *file, const char *path, const char *verdict,
			 const char *reason)
{
	if (!file->problem && asprintf(&file->problem, "%s %s%s",
				       *path ? path : "a file that was found", verdict, reason) < 0)
		file->problem = NULL;
}

void rs_elf_file_seek(struct rs_image *image, struct rs_elf_file *file,
		      struct rs_wanted_file wanted, bool remote)
{
	struct rs_image_source *source = image->source;
	struct rs_need_file *need = &wanted.need;
	enum worth best = WORTHLESS;

	if (!source || !source->open ||
	    (remote && (!source->may_download || need->build_id_size == 0)))
		return;
	file->sought = true;
	need->remote = remote;
	/* A client that knows no `remote` must find nothing at this number. */
	need->attempt = remote ? CANDIDATES_MAX : 0;
	do {
		struct rs_found_file found;
		struct rs_elf_file candidate;
		int fd = source->open(source, need, &found);

		if (fd < 0) {
			if (*found.path)
				note_problem(file, found.path,
					     "cannot be read: ", strerror((int)found.error));
			return;
		}
		open_file(&candidate, fd, true);
		const char *verdict = mismatch(candidate.elf, &wanted);
		enum worth worth = verdict ? WORTHLESS : worth_of(candidate.elf, &wanted);

		if (verdict)
			note_problem(file, found.path, verdict, "");
		if (worth > best) {
			best = worth;
			close_file(file);
			*file = candidate;
			file->path = *found.path ? strdup(found.path) : NULL;
		} else {
			close_file(&candidate);
		}
	} while (best < ALL_THAT_IS_WANTED && ++need->attempt < CANDIDATES_MAX);
}

static struct rs_wanted_file wanted_for(const struct rs_module *module, enum rs_need_kind kind)
{
	return (struct rs_wanted_file){ .need = { .kind = kind,
						  .build_id = module->build_id,
						  .build_id_size = module->build_id_size,
						  .path = module->path,
						  .link = "" } };
}

Elf *rs_module_binary(struct rs_image *image, struct rs_module_state *state, bool may_ask)
{
	struct rs_elf_file *binary = &state->binary;

	if (binary->sought || !rs_mapping_has_file(state->first_mapping))
		return binary->elf;
	int fd = rs_mapped_files_find(&image->files, state->first_mapping);
	/* A recording has what it needs of its binaries: they are worth no risk and no download. */
	bool recorded = image->attachments.count > 0;
	struct rs_wanted_file wanted = wanted_for(&state->module, RS_NEED_BINARY);

	if (fd >= 0) {
		open_file(binary, fd, false);
	} else if (may_ask && (!recorded || wanted.need.build_id_size > 0)) {
		rs_elf_file_seek(image, binary, wanted, false);
		if (!binary->elf && !recorded)
			rs_elf_file_seek(image, binary, wanted, true);
	}
	return binary->elf;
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
	struct rs_wanted_file wanted = wanted_for(module, RS_NEED_DEBUG);
	Elf *binary = rs_module_elf(modules, module);
	const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &wanted.checksum) : NULL;

	wanted.need.link = link ? link : "";
	if (link || module->build_id_size > 0)
		rs_elf_file_seek(modules->image, debug, wanted, false);
	debug->sought = true;
	return debug->elf;
}

/* Every program has these. Their debug files are large, and add little to what they export. */
static bool is_standard_library(const struct rs_module *module)
{
	return !module->executable && (module->path[0] != '/' || rs_module_is_libc(module) ||
				       RS_BEGINS(module->name, "libm.so", "libgcc_s.", "libstdc++.",
						 "libc++.", "libc++abi."));
}

Elf *rs_module_download(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_elf_file *file = &rs_module_state(modules, module)->downloaded;

	if (!file->sought && !is_standard_library(module))
		rs_elf_file_seek(modules->image, file, wanted_for(module, RS_NEED_DEBUG), true);
	return file->elf;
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
	close_file(&state->mini_debug);
	close_file(&state->downloaded);
	close_file(&state->debug);
	close_file(&state->binary);
}
