#include "libimage/elf/loader.h"

#include <link.h>

#include "libimage/elf/module_state.h"

/* glibc and musl both leave its address in the program's DT_DEBUG. */
static bool read_rendezvous(struct rs_modules *modules, struct r_debug *debug)
{
	Elf64_Dyn entry;

	for (size_t i = 0; i < modules->count; i++)
		for (uint64_t at = modules->at[i].dynamic.start;
		     at < modules->at[i].dynamic.end &&
		     rs_modules_read_settled(modules, at, &entry, sizeof entry) &&
		     entry.d_tag != DT_NULL;
		     at += sizeof entry)
			if (entry.d_tag == DT_DEBUG && entry.d_un.d_ptr != 0)
				return rs_modules_read_settled(modules, entry.d_un.d_ptr, debug,
							       sizeof *debug);
	return false;
}

/* The list begins in the order of the search: the program, what is preloaded, what they need. */
const struct rs_module *rs_loader_definer(struct rs_modules *modules, const char *name,
					  const struct rs_module *passed)
{
	struct r_debug debug;
	struct link_map map;

	if (!read_rendezvous(modules, &debug))
		return NULL;
	map.l_next = debug.r_map;
	for (size_t steps = 0;
	     steps <= modules->count &&
	     rs_modules_read_settled(modules, (uintptr_t)map.l_next, &map, sizeof map);
	     steps++) {
		const struct rs_module *module = rs_modules_find(modules, (uintptr_t)map.l_ld);

		if (module && module != passed && rs_modules_export(modules, module, name) != 0)
			return module;
	}
	return NULL;
}

bool rs_loader_is_at_work(struct rs_modules *modules)
{
	const struct rs_module *loader =
		rs_modules_find(modules, rs_image_auxv(modules->image, AT_BASE));
	struct r_debug debug;

	if (read_rendezvous(modules, &debug))
		return debug.r_state != RT_CONSISTENT;
	return loader && modules->image->threads.count == 1 &&
	       rs_range_holds(loader->range, rs_pc(&modules->image->threads.at->context));
}
