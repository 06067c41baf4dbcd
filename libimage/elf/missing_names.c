/* Says why a module has no types and variables, and what would give them. */
#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

#include "libimage/elf/sections.h"

struct build_id_text {
	char text[sizeof "build id " + 2 * sizeof((struct rs_module *)NULL)->build_id];
};

static struct build_id_text as_build_id(const uint8_t *id, size_t size)
{
	struct build_id_text made = { "no build id" };
	size_t used = size > 0 ? (size_t)sprintf(made.text, "build id ") : 0;

	for (size_t i = 0; i < size && used + 2 < sizeof made.text; i++)
		used += (size_t)sprintf(made.text + used, "%02x", id[i]);
	return made;
}

/* A clause on a debug file that was found in vain, or NULL. */
static const char *problem_of(const struct rs_module_state *state)
{
	if (state->dwarf)
		return state->shared_dwarf ? NULL : state->shared_debug.problem;
	return state->debug.problem ? state->debug.problem : state->downloaded.problem;
}

static bool is_split(Dwarf *dwarf)
{
	uint8_t type = 0;

	for (Dwarf_CU *at = NULL; type != DW_UT_skeleton &&
				  dwarf_get_units(dwarf, at, &at, NULL, &type, NULL, NULL) == 0;)
		;
	return type == DW_UT_skeleton;
}

bool rs_module_lacks_names(struct rs_modules *modules, const struct rs_module *module, char *hint,
			   size_t size)
{
	Dwarf *dwarf = rs_module_dwarf(modules, module);
	const struct rs_module_state *state = rs_module_state(modules, module);
	struct rs_shared_link shared =
		dwarf ? rs_dwarf_shared_link(dwarf) : (struct rs_shared_link){ 0 };
	struct build_id_text id = as_build_id(module->build_id, module->build_id_size);
	bool has_link = rs_elf_section(state->binary.elf, ".gnu_debuglink");
	const char *problem = problem_of(state);
	char remedy[PATH_MAX];

	if (problem)
		snprintf(remedy, sizeof remedy, "%s; give the right one with --debug-dir", problem);
	else /* Unasked, a recording looks at no file of this machine's. */
		snprintf(remedy, sizeof remedy, "%sgive --debug-dir%s",
			 modules->image->source ? "install it, or " : "",
			 module->build_id_size > 0 ? " or DEBUGINFOD_URLS" : "");
	if (shared.path && !state->shared_dwarf)
		snprintf(hint, size,
			 "Names would come from %s (%s), which has the types of %s: %s.",
			 shared.path, as_build_id(shared.id.at, shared.id.left).text, module->path,
			 remedy);
	else if (dwarf && is_split(dwarf))
		snprintf(
			hint, size,
			"Names would come from a build of %s without -gsplit-dwarf: .dwo files are "
			"not read.",
			module->path);
	else if (dwarf)
		return false;
	else if (state->dwarf_file)
		snprintf(hint, size,
			 "Names would come from the debugging information of %s (%s), but it is "
			 "damaged: install or build it again.",
			 module->path, id.text);
	else if (!problem && (!has_link || state->debug.elf) &&
		 rs_module_has_local_symbols(modules, module))
		snprintf(hint, size,
			 "Names of types and members would come from a build of %s with -g; it has "
			 "only symbols (%s).",
			 module->path, id.text);
	else if (!has_link && module->build_id_size == 0)
		snprintf(hint, size,
			 "Names would come from a build of %s with -g that is not stripped; it has "
			 "no "
			 "build id to find a debug file by.",
			 module->path);
	else
		snprintf(hint, size, "Names would come from the debug file of %s (%s): %s.",
			 module->path, id.text, remedy);
	return true;
}

void rs_modules_note_files(const struct rs_modules *modules, struct rs_notes *notes)
{
	for (const struct rs_module_state *state = modules->at; state < rs_array_end(modules);
	     state++) {
		const struct rs_module *module = &state->module;
		const char *problem = problem_of(state);

		if (problem && (state->dwarf || !state->downloaded.elf))
			rs_notes_remark(
				notes, "debug-file-unused",
				"%.150s, so %.40s lacks names; give its own debug file (%s) "
				"with --debug-dir",
				problem, module->name,
				as_build_id(module->build_id, module->build_id_size).text);
	}
}
