/* Variables that are large themselves, such as arrays. */
#include "libheap/findings/kinds.h"

static void report(struct rs_inquiry *inquiry, const struct rs_module *module,
		   struct rs_range range, uint64_t resident, const char *name)
{
	struct rs_finding finding = { .kind = RS_FINDING_RETAINED, .bytes = resident, .count = 1 };

	if (resident < rs_least_retained(inquiry))
		return;
	rs_say(inquiry, &finding.owner, "%.300s", name ? name : module->name);
	rs_say(inquiry, &finding.message,
	       name ? "The variable %s itself takes %s" : "Variables of %s without symbols take %s",
	       finding.owner ? finding.owner : "", as_size(resident).text);
	rs_say(inquiry, rs_evidence(inquiry, &finding), "That much has been written, of %s in %s.",
	       as_size(rs_range_size(range)).text, module->name);
	rs_say(inquiry, &finding.advice,
	       "A written page of a variable stays resident. Make it smaller, or allocate it when "
	       "it is needed.");
	rs_inquiry_add(inquiry, finding);
}

static void report_symbol(struct rs_inquiry *inquiry, const struct rs_module *module,
			  const struct rs_symbol *symbol)
{
	struct rs_range range = rs_range_overlap(
		(struct rs_range){ symbol->start, symbol->start + symbol->size }, module->data);

	report(inquiry, module, range, rs_present_in(inquiry->heap->subject->image, range),
	       symbol->name);
}

/* Asks for the symbol of each present page, which finds every variable that is large enough. Pages
 * of the file that have none are mostly the loader's relocations. */
static void search_module(struct rs_inquiry *inquiry, const struct rs_module *module)
{
	struct rs_subject *subject = inquiry->heap->subject;
	struct rs_range rest = module->data;
	uint64_t nameless = 0;
	uint64_t at = 0;

	for (struct rs_extent run; rs_memory_next(&subject->image->memory, &rest, &run);)
		for (at = rs_max(at, run.range.start);
		     run.content == RS_PRESENT && at < run.range.end;) {
			const struct rs_mapping *mapping =
				rs_mappings_find(&subject->image->mappings, at);
			struct rs_symbol symbol = { 0 };

			if (mapping && (mapping->access & RS_WRITE) &&
			    !rs_ranges_hold(&inquiry->heap->claimed, at)) {
				if (rs_modules_symbol(subject->modules, at, &symbol))
					report_symbol(inquiry, module, &symbol);
				else if (rs_mapping_is_anonymous(mapping))
					nameless += RS_PAGE;
			}
			at = rs_max(at + RS_PAGE, symbol.start + symbol.size);
		}
	report(inquiry, module, module->data, nameless, NULL);
}

void rs_find_large_globals(struct rs_inquiry *inquiry)
{
	const struct rs_subject *subject = inquiry->heap->subject;

	for (size_t i = 0; inquiry->usage[RS_USE_GLOBALS] >= inquiry->least_bytes &&
			   i < rs_modules_count(subject->modules);
	     i++) {
		const struct rs_module *module = rs_modules_at(subject->modules, i);

		if (rs_present_in(subject->image, module->data) >= inquiry->least_bytes)
			search_module(inquiry, module);
	}
}
