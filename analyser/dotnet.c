#include "analyser/dotnet.h"

#include "arch/arch.h"
#include "libclr/assemblies.h"

/* One busy thread in three is at a safe point, so more than these are hardly ever lucky at once. */
enum {
	MOST_UNLUCKY_TO_RETRY = 2
};

static int guess_roots(struct rs_dotnet *dotnet, struct rs_subject *subject,
		       const struct rs_error *reason, struct rs_error *err)
{
	if (reason->code == RS_ENOMEM || !rs_clr_is_in(subject->image)) {
		*err = *reason;
		return err->code;
	}
	int status = rs_clr_guess_roots(subject, reason->message, &dotnet->roots, err);

	dotnet->has_roots = status == RS_OK;
	return status;
}

int rs_dotnet_begin_roots(struct rs_dotnet *dotnet, struct rs_subject *subject,
			  struct rs_error *err)
{
	struct rs_error reason;

	if (dotnet->has_roots)
		return RS_OK;
	rs_clr_close(&dotnet->exact);
	rs_clr_roots_free(&dotnet->roots);
	int status = rs_clr_open(subject, RS_CLR_EXACT, &dotnet->exact, &reason);

	if (status < 0)
		return guess_roots(dotnet, subject, &reason, err);
	status = rs_clr_find_roots(dotnet->exact, &dotnet->roots, err);
	dotnet->has_roots = status == RS_OK;
	return status;
}

int rs_dotnet_find_roots(struct rs_dotnet *dotnet, struct rs_subject *subject, struct rs_error *err)
{
	if (rs_dotnet_begin_roots(dotnet, subject, err) < 0)
		return err->code;
	return dotnet->exact ? rs_clr_finish_roots(dotnet->exact, &dotnet->roots, err) : RS_OK;
}

static int add_consulted(const struct rs_clr *clr, struct rs_ranges *pages, struct rs_error *err)
{
	for (size_t i = 0; i < clr->consulted.count; i++)
		if (!rs_ranges_add(pages, clr->consulted.at[i]))
			return rs_fail_memory(err);
	rs_ranges_normalise(pages);
	return RS_OK;
}

/* Finding the stacks fetches the code that their words point to. */
static bool add_fetched_code(const struct rs_image *image, struct rs_ranges *pages)
{
	for (size_t i = 0; i < image->memory.count; i++) {
		struct rs_range range = image->memory.at[i].range;
		const struct rs_mapping *mapping = rs_mappings_find(&image->mappings, range.start);

		if (mapping && !(mapping->access & RS_WRITE) && !rs_ranges_add(pages, range))
			return false;
	}
	return true;
}

int rs_dotnet_rehearse(struct rs_dotnet *dotnet, struct rs_subject *subject,
		       struct rs_ranges *pages, struct rs_error *err)
{
	RS_CLEANUP(rs_clr_close) struct rs_clr *clr = NULL;
	const struct rs_image *image = subject->image;
	struct rs_clr_roots roots = { 0 };
	struct rs_error reason;
	int status = rs_clr_open(subject, RS_CLR_LATER, &clr, &reason);

	if (status < 0)
		return rs_clr_is_in(image) ? guess_roots(dotnet, subject, &reason, err) : RS_OK;
	status = rs_clr_find_roots(clr, &roots, err);
	rs_clr_roots_free(&roots);
	if (status == RS_OK && !add_fetched_code(image, pages))
		return rs_fail_memory(err);
	return status < 0 ? status : add_consulted(clr, pages, err);
}

int rs_dotnet_plan_retry(struct rs_dotnet *dotnet, struct rs_ranges *pages, struct rs_error *err)
{
	const struct rs_clr_roots *roots = &dotnet->roots;
	bool promising =
		roots->collecting || roots->unsettled ||
		(roots->unlucky_threads > 0 && roots->unlucky_threads <= MOST_UNLUCKY_TO_RETRY);

	return dotnet->exact && promising ? add_consulted(dotnet->exact, pages, err) : RS_OK;
}

int rs_dotnet_know_frames(struct rs_dotnet *dotnet, struct rs_subject *subject,
			  struct rs_error *err)
{
	struct rs_clr *clr;

	if (subject->managed)
		return RS_OK;
	int status = rs_clr_open(subject, RS_CLR_LATER, &clr, err);

	if (status < 0)
		return status == RS_ENOMEM ? status : RS_OK;
	dotnet->frames = rs_clr_frames_of(clr);
	subject->managed = &dotnet->frames.managed;
	return RS_OK;
}

static void consult_assembly(struct rs_clr *clr, struct rs_range range)
{
	struct rs_image *image = clr->subject->image;
	const struct rs_mappings *mappings = &image->mappings;

	for (size_t i = rs_array_search(mappings, range.start);
	     i < mappings->count && mappings->at[i].range.start < range.end; i++) {
		struct rs_range part = rs_range_overlap(range, mappings->at[i].range);

		if (!(mappings->at[i].access & RS_READ))
			continue;
		rs_image_fetch(image, part); /* in few requests */
		for (uint64_t at = part.start; at < part.end; at += RS_PAGE)
			rs_clr_number(clr, at, 1);
	}
}

static bool consult_assemblies(struct rs_clr *clr)
{
	struct rs_clr_addresses modules = { 0 };
	bool listed = rs_clr_list_modules(clr, &modules);

	for (size_t i = 0; listed && i < modules.count; i++) {
		const struct rs_clr_assembly *assembly = rs_clr_assembly(clr, modules.at[i]);

		if (assembly)
			consult_assembly(clr, assembly->range);
	}
	rs_array_free(&modules);
	return listed && !clr->out_of_memory;
}

int rs_dotnet_prepare_recording(struct rs_dotnet *dotnet, struct rs_subject *subject,
				bool only_roots, struct rs_error *err)
{
	struct rs_image *image = subject->image;
	bool whole = !only_roots && (image->all_memory || image->uncopied.count > 0);

	if (!rs_clr_is_in(image))
		return RS_OK;
	if ((!whole || image->all_memory) && (rs_dotnet_find_roots(dotnet, subject, err) < 0 ||
					      rs_dotnet_know_frames(dotnet, subject, err) < 0))
		return err->code;
	if (!dotnet->has_roots &&
	    rs_clr_open(subject, RS_CLR_EXACT, &dotnet->exact, err) == RS_ENOMEM)
		return err->code;
	if (!dotnet->exact)
		return RS_OK;
	if (whole && !consult_assemblies(dotnet->exact))
		return rs_fail_memory(err);
	return add_consulted(dotnet->exact, &image->consulted, err);
}

void rs_dotnet_free(struct rs_dotnet *dotnet)
{
	rs_clr_roots_free(&dotnet->roots);
	rs_clr_close(&dotnet->exact);
	rs_clr_close(&dotnet->frames.clr);
}
