#include "libheap/allocators/entries/entries.h"

#include <elf.h>

#include "libheap/allocators/entries/forwarders.h"
#include "libheap/allocators/entries/named.h"
#include "libheap/allocators/entries/search.h"
#include "libheap/allocators/table.h"
#include "libheap/words.h"
#include "libimage/elf/loader.h"

struct finding {
	struct rs_subject *subject;
	struct rs_probe_points *points;
	struct rs_coverage *coverage;
	const struct rs_module *home; /* of the process's malloc */
	bool home_is_known;           /* it is an allocator that replaces the C library's */
	struct rs_error *err;
};

static int refuse(const struct finding *finding, const char *allocator)
{
	const struct rs_image *image = finding->subject->image;

	return rs_fail(
		finding->err, RS_EUNSUPPORTED,
		"process %d (%s) cannot be sampled: the functions of %s were not all found "
		"in %.200s; give its debug file with --debug-dir, or run a build that is not "
		"stripped",
		image->pid, image->name, allocator, finding->home->path);
}

/* These give 1 if they have added the entry points, and 0 if not. */
static int add_unnamed(struct finding *finding, const struct rs_module *module, size_t row)
{
	int found = rs_entries_search(finding->subject, module, &rs_allocators[row]->entries->marks,
				      finding->points, finding->err);

	finding->coverage->searched |= (uint64_t)(found > 0) << row;
	return found;
}

static int add_replacement(struct finding *finding, const struct rs_module *module, size_t row)
{
	const struct rs_allocator *allocator = rs_allocators[row];
	bool at_home = module == finding->home;
	bool quoted = rs_module_has_text(finding->subject->modules, module, allocator->text);
	int found = quoted || at_home
			    ? rs_entries_add_own(finding->subject, module, allocator->entries,
						 finding->points, finding->err)
			    : 0;

	if (found == 0 && quoted)
		found = add_unnamed(finding, module, row);
	if (found > 0)
		finding->coverage->watched |= UINT64_C(1) << row;
	else if (quoted)
		finding->coverage->missed |= UINT64_C(1) << row;
	return found;
}

static int add_replacements(struct finding *finding, const struct rs_module *runtime)
{
	struct rs_modules *modules = finding->subject->modules;

	for (size_t i = 0; i < rs_modules_count(modules); i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (rs_module_is_libc(module) ||
		    (module != finding->home && (module == runtime || module->tls_size == 0)))
			continue;
		for (size_t row = 0; row < rs_allocator_count; row++) {
			int found = rs_allocators[row]->text ? add_replacement(finding, module, row)
							     : 0;

			if (found < 0)
				return found;
			finding->home_is_known |= found > 0 && module == finding->home;
		}
	}
	return RS_OK;
}

/* The C libraries have the same names, and only a heap could tell which it is. */
static int add_c_library(struct finding *finding, const struct rs_module *module)
{
	int found = rs_entries_add_plain(finding->subject, module, finding->points, finding->err);

	for (size_t row = 0; found == 0 && row < rs_allocator_count; row++)
		if (!rs_allocators[row]->text)
			found = add_unnamed(finding, module, row);
	for (size_t row = 0; found > 0 && row < rs_allocator_count; row++)
		if (!rs_allocators[row]->text)
			finding->coverage->watched |= UINT64_C(1) << row;
	return found;
}

/* An unknown malloc may pass its calls on, and a static program may have two allocators. */
static int add_mallocs(struct finding *finding)
{
	struct rs_modules *modules = finding->subject->modules;
	const struct rs_module *home = finding->home;
	int found = finding->home_is_known && !home->executable ? 0 : add_c_library(finding, home);

	for (size_t i = 0; found >= 0 && !finding->home_is_known && i < rs_modules_count(modules);
	     i++) {
		const struct rs_module *module = rs_modules_at(modules, i);

		if (module != home && rs_module_is_libc(module) &&
		    rs_modules_export(modules, module, "__libc_start_main") != 0)
			found = add_c_library(finding, module);
	}
	return found < 0 || found > 0 || finding->home_is_known ? found
								: refuse(finding, "its malloc");
}

static int compare_points(const void *left, const void *right)
{
	const struct rs_probe_point *a = left;
	const struct rs_probe_point *b = right;

	return a->address != b->address ? rs_compare(a->address, b->address)
					: rs_compare(a->role, b->role);
}

static void merge_aliases(struct rs_probe_points *points)
{
	size_t kept = 0;

	rs_array_sort(points, compare_points);
	for (size_t i = 0; i < points->count; i++)
		if (kept == 0 || points->at[kept - 1].address != points->at[i].address)
			points->at[kept++] = points->at[i];
	points->count = kept;
}

int rs_entries_find(struct rs_subject *subject, const struct rs_module *runtime,
		    struct rs_probe_points *points, struct rs_coverage *coverage,
		    struct rs_error *err)
{
	struct finding finding = {
		.subject = subject, .points = points, .coverage = coverage, .err = err
	};

	if (rs_subject_open_unwinder(subject, err) < 0)
		return err->code;
	finding.home = rs_loader_definer(subject->modules, "malloc", NULL);
	if (!finding.home)
		finding.home = rs_modules_program(subject->modules);
	if (!finding.home || (rs_image_auxv(subject->image, AT_BASE) != 0 &&
			      finding.home->executable && rs_loader_is_at_work(subject->modules)))
		return rs_fail(
			err, RS_EBUSY,
			"process %d (%s) is still starting, or its program cannot be read; try "
			"again in a moment",
			subject->image->pid, subject->image->name);
	if (add_replacements(&finding, runtime) < 0 || add_mallocs(&finding) < 0)
		return err->code;
	merge_aliases(points);
	return rs_entries_drop_forwarders(subject->modules, points) ? RS_OK : rs_fail_memory(err);
}

void rs_entries_note_unwatched(const struct rs_heap *heap, struct rs_coverage coverage,
			       struct rs_notes *notes)
{
	for (size_t row = 0; row < rs_allocator_count; row++) {
		const char *name = rs_allocators[row]->name;

		if (!strstr(heap->allocators, name))
			continue;
		if (coverage.missed >> row & 1)
			rs_notes_gap(
				notes, "allocator-unwatched", 0, 0,
				"the allocations of %s were not all sampled, since its functions "
				"were not found; give the debug file of the module that has it",
				name);
		else if (coverage.searched >> row & 1)
			rs_notes_remark(
				notes, "allocator-unnamed",
				"the functions of %s were found without symbols, so rare forms of "
				"aligned allocation may not have been sampled",
				name);
		else if (!(coverage.watched >> row & 1))
			rs_notes_remark(
				notes, "allocator-unwatched",
				"the allocations of %s were not sampled, since it is not the "
				"process's malloc",
				name);
	}
}
