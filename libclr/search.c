#include "libclr/search.h"

#include <inttypes.h>
#include <string.h>

#include "libclr/assemblies.h"
#include "libclr/code_map.h"
#include "libclr/formats/gcinfo.h"
#include "libclr/formats/r2r_names.h"
#include "libclr/name_pattern.h"
#include "libclr/names.h"
#include "libclr/types.h"

enum {
	COMPONENT_OF_COMPOSITE = 0x20 /* a flag of a ReadyToRun header */
};

struct search {
	struct rs_clr *clr;
	const char *pattern; /* or NULL */
	struct rs_clr_bodies *bodies;
};

/* An assembly's own code. */
struct precompiled {
	const struct rs_clr_assembly *assembly;
	struct rs_r2r r2r;
	struct rs_r2r_methods methods;
};

static void close_precompiled(struct precompiled *image)
{
	rs_array_free(&image->methods);
}

void rs_clr_bodies_free(struct rs_clr_bodies *bodies)
{
	for (size_t i = 0; i < bodies->count; i++)
		free(bodies->at[i].name);
	rs_array_free(bodies);
}

static void offer(struct search *search, struct rs_clr_body body, const char *name)
{
	struct rs_clr_bodies *bodies = search->bodies;

	if (search->pattern && !rs_clr_name_matches(search->pattern, name))
		return;
	body.order = bodies->count;
	body.name = strdup(name);
	if (!body.name || !rs_array_push(bodies, body)) {
		free(body.name);
		search->clr->out_of_memory = true;
	}
}

static void offer_code(struct search *search, const struct rs_clr_code *code)
{
	struct rs_clr_body body = { .start = code->start,
				    .gcinfo = code->gcinfo,
				    .precompiled = code->kind == RS_CLR_PRECOMPILED,
				    .prepared = true,
				    .path = "" };
	struct rs_clr_method method;

	if (rs_clr_read_method(search->clr, code->method, &method) &&
	    method.kind != RS_CLR_METHOD_DYNAMIC) {
		const struct rs_clr_assembly *assembly =
			rs_clr_assembly(search->clr, method.owner.module);

		body.token = method.token;
		body.path = assembly ? assembly->path : "";
	}
	offer(search, body, rs_clr_method_name(search->clr, code->method));
}

/* RS_DECODE_ABSENT: the runtime uses no code of this module's image. */
static enum rs_decoded open_precompiled(struct rs_clr *clr, uint64_t module,
					struct precompiled *image)
{
	uint64_t faults = clr->faults;
	enum rs_decoded result;

	if (rs_clr_get(clr, module, RS_CLR_MODULE_R2R) == 0 && clr->faults == faults)
		return RS_DECODE_ABSENT;
	image->assembly = rs_clr_assembly(clr, module);
	if (!image->assembly)
		return RS_DECODE_UNREADABLE;
	result = rs_r2r_open(&image->r2r, &image->assembly->pe);
	if (image->r2r.flags & COMPONENT_OF_COMPOSITE ||
	    (result == RS_DECODED && image->r2r.gcinfo_version != RS_GCINFO_VERSION))
		return RS_DECODE_CANNOT_TELL;
	return result == RS_DECODED ? rs_r2r_methods(&image->r2r, &image->methods) : result;
}

/* The runtime's name is better, since it knows other assemblies' types; but it has one only for a
 * method that it has prepared to run. */
static enum rs_decoded offer_precompiled(struct search *search, const struct precompiled *image,
					 const struct rs_r2r_method *method)
{
	struct rs_clr_body body = { .precompiled = true,
				    .token = method->token,
				    .path = image->assembly->path };
	char name[2 * RS_METADATA_NAME_SIZE] = "";
	struct rs_r2r_function function;
	struct rs_clr_code code;
	enum rs_decoded result = RS_DECODED;

	if (method->token)
		result = rs_r2r_method_name(&image->r2r, &image->assembly->metadata, method, name,
					    sizeof name);
	if (result != RS_DECODED ||
	    (method->token && search->pattern && !rs_clr_name_may_match(search->pattern, name)) ||
	    (result = rs_function_table_get(&image->r2r.table, method->function, &function)) !=
		    RS_DECODED)
		return result;
	body.start = image->r2r.pe.base + function.begin;
	if (rs_clr_is_prepared(search->clr, image->assembly->module, body.start) &&
	    rs_clr_find_code(search->clr, body.start, &code))
		offer_code(search, &code);
	else if ((result = rs_r2r_gcinfo(&image->r2r, &function, &body.gcinfo)) == RS_DECODED)
		offer(search, body, name);
	return result;
}

static enum rs_decoded offer_unprepared(struct search *search, uint64_t module, uint64_t address)
{
	RS_CLEANUP(close_precompiled) struct precompiled image = { 0 };
	enum rs_decoded result = open_precompiled(search->clr, module, &image);
	struct rs_r2r_method method;
	uint32_t function;

	if (result == RS_DECODED)
		result = rs_function_table_find(&image.r2r.table,
						(uint32_t)(address - image.r2r.pe.base), &function,
						&(struct rs_r2r_function){ 0 });
	if (result == RS_DECODED)
		result = rs_r2r_method_of(&image.r2r, &image.methods, function, &method);
	return result == RS_DECODED ? offer_precompiled(search, &image, &method) : result;
}

int rs_clr_body_at(struct rs_clr *clr, uint64_t address, struct rs_clr_bodies *bodies,
		   struct rs_error *err)
{
	struct search search = { .clr = clr, .bodies = bodies };
	enum rs_decoded result = RS_DECODED;
	struct rs_clr_code code;

	if (rs_clr_find_code(clr, address, &code))
		offer_code(&search, &code);
	else if (code.module)
		result = offer_unprepared(&search, code.module, address);
	else
		result = code.kind == RS_CLR_UNKNOWN ? RS_DECODE_UNREADABLE : RS_DECODE_ABSENT;
	if (clr->out_of_memory || result == RS_DECODE_NO_MEMORY)
		return rs_fail_memory(err);
	if (result == RS_DECODE_ABSENT)
		return rs_fail(err, RS_EMISSING,
			       "0x%" PRIx64 " is %s; take the pc of a managed frame from `rootscan "
			       "threads`, or give a method's name",
			       address,
			       code.kind == RS_CLR_NATIVE ? "not managed code"
							  : "in a stub or between methods");
	if (result != RS_DECODED)
		return rs_fail(err, RS_EMISSING,
			       "the runtime's record of the code at 0x%" PRIx64
			       " %s; ask the running process, or a recording without --only",
			       address, rs_decoded_text(result));
	return RS_OK;
}

static void search_jitted(struct search *search, struct rs_notes *notes)
{
	RS_AUTO_FREE struct rs_clr_addresses starts = { 0 };
	uint64_t faults = search->clr->faults;

	if (!rs_clr_list_jitted(search->clr, &starts))
		search->clr->out_of_memory = true;
	for (size_t i = 0; i < starts.count; i++) {
		struct rs_clr_code code;

		if (rs_clr_find_code(search->clr, starts.at[i], &code))
			offer_code(search, &code);
	}
	if (search->clr->faults != faults)
		rs_notes_gap(notes, "methods-not-searched", 0, 0,
			     "some of the JIT's code could not be read, and was not searched");
}

static void search_module(struct search *search, uint64_t module, struct rs_notes *notes)
{
	RS_CLEANUP(close_precompiled) struct precompiled image = { 0 };
	enum rs_decoded result = open_precompiled(search->clr, module, &image);

	if (result == RS_DECODE_ABSENT)
		return;
	for (size_t i = 0; i < image.methods.count; i++) {
		enum rs_decoded offered = offer_precompiled(search, &image, &image.methods.at[i]);

		result = result == RS_DECODED ? offered : result;
	}
	if (result != RS_DECODED)
		rs_notes_gap(notes, "methods-not-searched", 0, module,
			     "the precompiled code of %.200s was not wholly searched: its image %s",
			     image.assembly ? image.assembly->path : "an assembly",
			     result == RS_DECODE_CANNOT_TELL ? "is composite, or of another release"
							     : rs_decoded_text(result));
}

static int prepared_first(const void *left, const void *right)
{
	const struct rs_clr_body *a = left, *b = right;

	return a->prepared != b->prepared ? b->prepared - a->prepared
					  : rs_compare(a->order, b->order);
}

int rs_clr_bodies_named(struct rs_clr *clr, const char *pattern, struct rs_clr_bodies *bodies,
			struct rs_notes *notes, struct rs_error *err)
{
	struct search search = { clr, pattern, bodies };
	RS_AUTO_FREE struct rs_clr_addresses modules = { 0 };
	uint64_t faults = clr->faults;

	if (!rs_clr_list_modules(clr, &modules))
		clr->out_of_memory = true;
	if (clr->faults != faults)
		rs_notes_gap(notes, "methods-not-searched", 0, 0,
			     "the list of assemblies could not be read to its end");
	search_jitted(&search, notes);
	for (size_t i = 0; i < modules.count; i++)
		search_module(&search, modules.at[i], notes);
	rs_array_sort(bodies, prepared_first);
	return clr->out_of_memory ? rs_fail_memory(err) : RS_OK;
}
