#include "libheap/allocators/entries/functions.h"

#include "libimage/elf/module_files.h"

enum {
	WINDOW = 16384
};

struct sweep {
	struct rs_functions *functions;
	struct rs_modules *modules;
	struct rs_ranges described; /* by unwind information */
	uint8_t *boundaries;        /* a bit for each byte of `code`: an instruction begins there */
	struct rs_range code;
	struct rs_range table; /* the linker's, of addresses */
	uint64_t *table_words;
	bool left; /* the function at hand has a way out */
};

static void free_sweep(struct sweep *sweep)
{
	rs_ranges_free(&sweep->described);
	free(sweep->boundaries);
	free(sweep->table_words);
}

static bool is_fixed(struct rs_place place)
{
	return place.kind == RS_IN_MEMORY && place.base == RS_NO_REGISTER &&
	       place.index == RS_NO_REGISTER;
}

bool rs_instruction_at(struct rs_modules *modules, uint64_t address,
		       struct rs_instruction *instruction)
{
	uint8_t code[RS_LONGEST_INSTRUCTION];

	return rs_instruction_decode(code, rs_modules_read(modules, address, code, sizeof code),
				     address, instruction);
}

static uint64_t word_at(struct rs_modules *modules, uint64_t address)
{
	uint64_t word;

	return rs_modules_read_settled(modules, address, &word, sizeof word) ? word : 0;
}

uint64_t rs_destination_of(struct rs_modules *modules, const struct rs_instruction *instruction)
{
	uint64_t destination = instruction->from.number;
	uint8_t stub[RS_BRANCH_BYTES];
	struct rs_branch branch;

	if (instruction->from.kind != RS_IN_CODE)
		return is_fixed(instruction->from) ? word_at(modules, destination) : 0;
	if (rs_modules_read(modules, destination, stub, sizeof stub) == sizeof stub &&
	    rs_branch_decode(stub, destination, &branch) && branch.indirect)
		return word_at(modules, branch.address);
	return destination;
}

static bool add_reference(struct sweep *sweep, const struct rs_instruction *instruction,
			  struct rs_place place, uint64_t after)
{
	struct rs_range whole = sweep->functions->module->range;
	uint64_t target = place.number;

	if (place.kind != RS_IN_CODE && place.kind != RS_IN_MEMORY)
		return true;
	if (is_fixed(place) && rs_range_holds(sweep->table, target))
		target = sweep->table_words[(target - sweep->table.start) / RS_WORD];
	return !rs_range_holds(whole, target) ||
	       rs_array_push(&sweep->functions->references,
			     (struct rs_reference){ (uint32_t)(after - whole.start),
						    (uint32_t)(target - whole.start),
						    instruction->action });
}

/* `range` is one described function, or all that lies between two. */
static bool decode(struct sweep *sweep, struct rs_range range, bool described)
{
	uint8_t code[WINDOW];
	struct rs_instruction it;

	while (range.start < range.end) {
		size_t size = rs_modules_read(sweep->modules, range.start, code,
					      rs_min(sizeof code, rs_range_size(range)));
		size_t sure = size == sizeof code ? size - RS_LONGEST_INSTRUCTION : size;
		size_t at = 0;

		for (; at < sure; at += rs_max(it.length, 1)) {
			uint64_t address = range.start + at;
			uint64_t bit = address - sweep->code.start;

			sweep->boundaries[bit / 8] |= (uint8_t)(!described << bit % 8);
			if (!rs_instruction_decode(code + at, size - at, address, &it) ||
			    (described && it.action != RS_DO_CALL && rs_goes_elsewhere(it.action) &&
			     rs_range_holds(range, it.from.number)))
				continue;
			sweep->left |= it.action > RS_DO_CALL;
			if (!add_reference(sweep, &it, it.from, address + it.length) ||
			    !add_reference(sweep, &it, it.to, address + it.length))
				return false;
		}
		range.start = size > 0 ? range.start + at : range.end;
	}
	return true;
}

static bool add_start(struct rs_functions *functions, uint64_t start, bool never_returns)
{
	return rs_array_push(functions, (struct rs_function){ .range = { start, start },
							      .never_returns = never_returns });
}

static bool decode_all(struct sweep *sweep)
{
	uint64_t done = sweep->code.start;

	for (size_t i = 0; i < sweep->described.count; i++) {
		struct rs_range range = sweep->described.at[i];

		if (range.start < done || range.end > sweep->code.end || range.start >= range.end)
			continue;
		if (!decode(sweep, (struct rs_range){ done, range.start }, false))
			return false;
		sweep->left = false;
		if (!decode(sweep, range, true) ||
		    !add_start(sweep->functions, range.start, !sweep->left))
			return false;
		done = range.end;
	}
	return decode(sweep, (struct rs_range){ done, sweep->code.end }, false);
}

/* Each function then reaches to the next. */
static void put_in_order(struct sweep *sweep)
{
	struct rs_functions *functions = sweep->functions;
	size_t kept = 0;

	rs_array_sort(functions, rs_range_compare);
	for (size_t i = 0; i < functions->count; i++)
		if (kept == 0 ||
		    functions->at[kept - 1].range.start != functions->at[i].range.start)
			functions->at[kept++] = functions->at[i];
	functions->count = kept;
	for (size_t i = 0; i < kept; i++)
		functions->at[i].range.end =
			i + 1 < kept ? functions->at[i + 1].range.start : sweep->code.end;
}

static bool add_undescribed(struct sweep *sweep, enum rs_action action)
{
	struct rs_functions *functions = sweep->functions;
	const size_t ordered = functions->count;

	for (size_t i = 0; i < functions->references.count; i++) {
		const struct rs_reference *reference = &functions->references.at[i];
		uint64_t target = rs_reference_target(functions, reference);
		uint64_t bit = target - sweep->code.start;

		if (reference->action != action || !rs_range_holds(sweep->code, target) ||
		    !(sweep->boundaries[bit / 8] >> bit % 8 & 1))
			continue;
		const struct rs_functions known = { .at = functions->at, .count = ordered };
		uint64_t site = functions->module->range.start + reference->after - 1;

		if ((action == RS_DO_CALL ||
		     rs_array_search(&known, site) != rs_array_search(&known, target)) &&
		    !add_start(functions, target, false))
			return false;
	}
	put_in_order(sweep);
	return true;
}

static void share_out_references(struct rs_functions *functions)
{
	for (size_t i = 0; i < functions->references.count; i++) {
		const struct rs_reference *reference = &functions->references.at[i];
		uint64_t site = functions->module->range.start + reference->after - 1;
		size_t owner = rs_array_search(functions, site);
		const struct rs_function *used =
			rs_function_at(functions, rs_reference_target(functions, reference));

		if (owner == functions->count || site < functions->at[owner].range.start)
			continue;
		if (functions->at[owner].reference_count++ == 0)
			functions->at[owner].first_reference = i;
		if (used && used != &functions->at[owner])
			functions->at[used - functions->at].users++;
	}
}

static struct rs_range span_of_code(const struct rs_mappings *mappings,
				    const struct rs_module *module)
{
	struct rs_range code = { 0 };

	for (size_t i = rs_array_search(mappings, module->range.start);
	     i < mappings->count && mappings->at[i].range.start < module->range.end; i++)
		if (mappings->at[i].access & RS_EXECUTE)
			code = (struct rs_range){ code.end ? code.start
							   : mappings->at[i].range.start,
						  mappings->at[i].range.end };
	return rs_range_overlap(code, module->range);
}

bool rs_functions_list(struct rs_functions *functions, struct rs_subject *subject,
		       const struct rs_module *module)
{
	RS_CLEANUP(free_sweep)
	struct sweep sweep = {
		.functions = functions,
		.modules = subject->modules,
		.code = span_of_code(&subject->image->mappings, module),
		.table = rs_range_overlap(rs_module_section(subject->modules, module, ".got"),
					  module->data),
	};

	functions->module = module;
	if (rs_range_size(module->range) > UINT32_MAX)
		return true;
	sweep.boundaries = calloc(rs_range_size(sweep.code) / 8 + 1, 1);
	sweep.table_words = calloc(rs_range_size(sweep.table) + RS_WORD, 1);
	if (!sweep.boundaries || !sweep.table_words ||
	    !rs_unwinder_list_functions(subject->unwinder, module, &sweep.described))
		return false;
	if (!rs_modules_read_settled(sweep.modules, sweep.table.start, sweep.table_words,
				     rs_range_size(sweep.table)))
		sweep.table = (struct rs_range){ 0 };
	if (!decode_all(&sweep) || !add_undescribed(&sweep, RS_DO_CALL) ||
	    !add_undescribed(&sweep, RS_DO_JUMP))
		return false;
	share_out_references(functions);
	return true;
}

void rs_functions_free(struct rs_functions *functions)
{
	rs_array_free(functions);
	rs_array_free(&functions->references);
}

const struct rs_function *rs_function_at(const struct rs_functions *functions, uint64_t start)
{
	size_t i = rs_array_search(functions, start);

	return i < functions->count && functions->at[i].range.start == start ? &functions->at[i]
									     : NULL;
}
