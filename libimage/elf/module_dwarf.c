/* A module's DWARF, from whichever of its files has it, and the part that dwz split off. */
#include <dwarf.h>
#include <limits.h>
#include <string.h>

#include "base/map.h"
#include "libimage/elf/sections.h"

static void open_attached(const struct rs_image *image, const struct rs_module *module,
			  enum rs_attachment_kind kind, struct rs_elf_file *file)
{
	struct rs_cursor attached = rs_image_attachment(image, module->range.start, kind);

	if (attached.left == 0)
		return;
	file->elf = elf_memory((char *)attached.at, attached.left);
	if (!rs_elf_is_compressed(file->elf))
		return;
	/* Unpacking rewrites the headers in place, and the original may be recorded again. */
	void *copy = malloc(attached.left);

	elf_end(file->elf);
	file->elf = NULL;
	if (copy && rs_array_push(file, copy))
		file->elf = elf_memory(memcpy(copy, attached.at, attached.left), attached.left);
	else
		free(copy);
}

static struct rs_cursor bytes_of(const struct rs_image *image, const struct rs_module *module,
				 enum rs_attachment_kind kind, Elf *elf)
{
	struct rs_cursor bytes = rs_image_attachment(image, module->range.start, kind);

	if (bytes.left == 0 && elf)
		bytes.at = (const uint8_t *)elf_rawfile(elf, &bytes.left);
	return bytes;
}

/* Where `link` leads from the folder of `file`, without the ".." that the client would refuse. */
static char *follow(const char *file, const char *link)
{
	char *path = malloc(strlen(file) + strlen(link) + sizeof "/");
	struct rs_cursor rest = rs_cursor_over(link, strlen(link));
	struct rs_cursor part;

	if (!path)
		return NULL;
	char *end = stpcpy(path, link[0] == '/' ? "" : file);
	bool climb = true; /* from the file to its folder */

	while (rest.left > 0 && rs_cursor_until(&rest, '/', &part)) {
		while (climb && end > path && *--end != '/')
			;
		climb = part.left == 2 && memcmp(part.at, "..", 2) == 0;
		if (!climb && part.left > 0 && !(part.left == 1 && part.at[0] == '.'))
			end = mempcpy(stpcpy(end, "/"), part.at, part.left);
	}
	*end = '\0';
	return path;
}

static void join_shared_dwarf(struct rs_image *image, struct rs_module_state *state)
{
	struct rs_shared_link link = rs_dwarf_shared_link(state->dwarf);
	struct rs_elf_file *file = &state->shared_debug;

	if (!link.path || link.id.left == 0 || link.id.left > sizeof state->module.build_id)
		return;
	const char *from = state->dwarf_file->path;
	RS_AUTO_FREE char *path = follow(from ? from : state->module.path, link.path);
	struct rs_wanted_file wanted = { .need = { .kind = RS_NEED_DEBUG,
						   .build_id = link.id.at,
						   .build_id_size = link.id.left,
						   .path = path,
						   .link = path },
					 .shared = true };

	open_attached(image, &state->module, RS_ATTACHED_SHARED_DWARF, file);
	for (int remote = 0; remote <= 1 && path && strlen(path) < PATH_MAX && !file->elf; remote++)
		rs_elf_file_seek(image, file, wanted, remote);
	state->shared_dwarf = rs_elf_begin_dwarf(file);
	if (state->shared_dwarf)
		dwarf_setalt(state->dwarf, state->shared_dwarf);
}

/* Makes `file` the source of the module's DWARF, if it has any. */
static bool adopt(struct rs_image *image, struct rs_module_state *state, struct rs_elf_file *file)
{
	if (!rs_elf_has_dwarf(file->elf))
		return false;
	state->dwarf_file = file;
	state->dwarf = rs_elf_begin_dwarf(file);
	if (state->dwarf)
		join_shared_dwarf(image, state);
	return state->dwarf != NULL;
}

static Dwarf *dwarf_at_hand(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_module_state *state = rs_module_state(modules, module);
	struct rs_image *image = modules->image;

	if (state->dwarf_sought)
		return state->dwarf;
	state->dwarf_sought = true;
	open_attached(image, module, RS_ATTACHED_DWARF, &state->attached);
	if (!(rs_module_elf(modules, module) && adopt(image, state, &state->binary)) &&
	    !(rs_module_debug_elf(modules, module) && adopt(image, state, &state->debug)))
		adopt(image, state, &state->attached);
	return state->dwarf;
}

Dwarf *rs_module_dwarf(struct rs_modules *modules, const struct rs_module *module)
{
	struct rs_module_state *state = rs_module_state(modules, module);

	if (!dwarf_at_hand(modules, module) && state->dwarf_file != &state->downloaded &&
	    rs_module_download(modules, module))
		adopt(modules->image, state, &state->downloaded);
	return state->dwarf;
}

void rs_module_dwarf_files(struct rs_modules *modules, const struct rs_module *module,
			   struct rs_cursor files[2])
{
	const struct rs_module_state *state = rs_module_state(modules, module);
	/* As for its symbols, a recording downloads for the program alone. */
	Dwarf *dwarf = module->executable || state->downloaded.elf
			       ? rs_module_dwarf(modules, module)
			       : dwarf_at_hand(modules, module);

	files[0] = bytes_of(modules->image, module, RS_ATTACHED_DWARF, dwarf_getelf(dwarf));
	files[1] =
		bytes_of(modules->image, module, RS_ATTACHED_SHARED_DWARF, state->shared_debug.elf);
}

bool rs_dwarf_list_units(Dwarf *dwarf, struct rs_dwarf_units *units)
{
	RS_CLEANUP(rs_map_free) struct rs_map imported = { 0 };
	Dwarf_Die die;

	for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &die, NULL) == 0;)
		if (!rs_array_push(units, die))
			return false;
	if (!rs_dwarf_shared_link(dwarf).path)
		return true;
	for (size_t i = 0; i < units->count; i++)
		for (int end = dwarf_child(&units->at[i], &die); end == 0;
		     end = dwarf_siblingof(&die, &die)) {
			Dwarf_Attribute import;
			Dwarf_Die unit;

			if (dwarf_tag(&die) != DW_TAG_imported_unit ||
			    !dwarf_formref_die(dwarf_attr(&die, DW_AT_import, &import), &unit) ||
			    dwarf_cu_getdwarf(unit.cu) == dwarf ||
			    rs_map_find(&imported, &unit.cu, sizeof(uintptr_t)))
				continue;
			if (!rs_map_add(&imported, &unit.cu, sizeof(uintptr_t), "", 0) ||
			    !dwarf_diecu(&unit, &unit, NULL, NULL) || !rs_array_push(units, unit))
				return false;
		}
	return true;
}
