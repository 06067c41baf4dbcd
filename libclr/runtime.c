#include "libclr/runtime.h"

#include <string.h>

#include "libclr/assemblies.h"
#include "libclr/names.h"

#define LIBRARY "libcoreclr.so"

bool rs_clr_is_in(const struct rs_image *image)
{
	/* A program that was published as one file has the runtime linked in. */
	static const char code_file[] = "/memfd:doublemapper";

	for (size_t i = 0; i < image->mappings.count; i++) {
		const char *name = image->mappings.at[i].name;

		if (strstr(name, "/" LIBRARY) || strncmp(name, code_file, strlen(code_file)) == 0)
			return true;
	}
	return false;
}

static const struct rs_module *find_module(const struct rs_modules *modules)
{
	const struct rs_module *program = NULL;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (strcmp(module->name, LIBRARY) == 0)
			return module;
		if (module->executable)
			program = module;
	}
	return program;
}

static int find_contract(struct rs_clr *clr, struct rs_error *err)
{
	struct rs_modules *modules = clr->subject->modules;
	const struct rs_module *module = find_module(modules);
	uint64_t contract =
		module ? rs_modules_export(modules, module, "DotNetRuntimeContractDescriptor") : 0;

	if (contract == 0)
		return rs_fail(err, RS_EUNSUPPORTED,
			       "no contract was found, so the runtime is older than .NET "
			       "10, the one release that rootscan can read, or the image lacks its "
			       "library");
	clr->dac_table = rs_modules_export(modules, module, "g_dacTable");
	return rs_clr_read_contract(clr, contract, err);
}

int rs_clr_open(struct rs_subject *subject, enum rs_clr_reach reach, struct rs_clr **clr,
		struct rs_error *err)
{
	*clr = NULL;
	if (!rs_clr_is_in(subject->image))
		return rs_fail(err, RS_EUNSUPPORTED,
			       "process %d (%s) has no .NET runtime; name one that runs .NET 10",
			       subject->image->pid, subject->image->name);
	if (rs_subject_open_modules(subject, err) < 0)
		return err->code;
	*clr = calloc(1, sizeof **clr);
	if (!*clr)
		return rs_fail_memory(err);
	(*clr)->subject = subject;
	(*clr)->reach = reach;
	int status = find_contract(*clr, err);

	if (status < 0)
		rs_clr_close(clr);
	return status;
}

void rs_clr_close(struct rs_clr **clr)
{
	if (!*clr)
		return;
	rs_clr_names_free((*clr)->names);
	rs_clr_assemblies_free((*clr)->assemblies);
	rs_ranges_free(&(*clr)->consulted);
	rs_image_free(&(*clr)->later);
	free(*clr);
	*clr = NULL;
}
