#include "libclr/code.h"

#include "arch/arch.h"
#include "libclr/code_map.h"
#include "libclr/formats/gcinfo.h"
#include "libclr/formats/r2r.h"

enum {
	MOST_FUNCLETS = 4096,
	MOST_PROBES = 1024,
	KEYS_PER_BUCKET = 4,
};

#define BUCKET_OVERFLOWED (UINT64_C(1) << 63)

static struct rs_function_table table_at(struct rs_clr *clr, uint64_t address, uint64_t count)
{
	return (struct rs_function_table){ rs_clr_input(clr), address, (uint32_t)count };
}

/* A table's addresses count from `base`, the start of its section. */
static bool find_function(struct rs_clr *clr, const struct rs_function_table *table, uint64_t base,
			  uint64_t address, uint32_t *index, struct rs_clr_code *code)
{
	struct rs_r2r_function function;
	enum rs_decoded result = address - base > UINT32_MAX
					 ? RS_DECODE_ABSENT
					 : rs_function_table_find(table, (uint32_t)(address - base),
								  index, &function);

	clr->faults += result == RS_DECODE_UNREADABLE;
	if (result != RS_DECODED)
		return false;
	code->function = (struct rs_range){ base + function.begin, base + function.end };
	code->unwind_info = base + function.unwind_info;
	return true;
}

static enum rs_clr_code_kind find_jitted(struct rs_clr *clr, uint64_t base, uint64_t heap,
					 uint64_t address, struct rs_clr_code *code)
{
	uint32_t index;

	code->start = rs_clr_start_before(clr, heap, address);
	uint64_t header = code->start ? rs_clr_word(clr, code->start - RS_WORD) : 0;

	if (header <= rs_clr_global(clr, RS_CLR_LAST_STUB_KIND))
		return RS_CLR_STUB;
	struct rs_function_table functions =
		table_at(clr, header + rs_clr_offset(clr, RS_CLR_HEADER_FUNCTIONS),
			 rs_clr_get(clr, header, RS_CLR_HEADER_FUNCTION_COUNT));

	code->method = rs_clr_get(clr, header, RS_CLR_HEADER_METHOD);
	code->gcinfo = rs_clr_get(clr, header, RS_CLR_HEADER_GCINFO);
	return find_function(clr, &functions, base, address, &index, code) ? RS_CLR_JITTED
									   : RS_CLR_STUB;
}

/* In a table with double hashing, whose first bucket holds the number of the others. */
static uint64_t method_entered_at(struct rs_clr *clr, uint64_t map, uint64_t entry_point)
{
	uint64_t buckets = rs_clr_get(clr, map, RS_CLR_HASH_BUCKETS);
	uint32_t count = (uint32_t)rs_clr_word(clr, buckets);
	uint32_t hash = (uint32_t)(entry_point >> 2);

	for (uint32_t probe = 0; count > 1 && probe < rs_min(count, MOST_PROBES); probe++) {
		uint64_t bucket = buckets + (hash % count + UINT64_C(1)) *
						    rs_clr_offset(clr, RS_CLR_BUCKET_SIZE);
		uint64_t keys = bucket + rs_clr_offset(clr, RS_CLR_BUCKET_KEYS);
		uint64_t values = bucket + rs_clr_offset(clr, RS_CLR_BUCKET_VALUES);

		for (uint64_t i = 0; i < KEYS_PER_BUCKET; i++)
			if (rs_clr_word(clr, keys + i * RS_WORD) == entry_point)
				return rs_clr_word(clr, values + i * RS_WORD) << 1;
		if (!(rs_clr_word(clr, values) & BUCKET_OVERFLOWED))
			break;
		hash += 1 + ((uint32_t)(entry_point >> 5) + 1) % (count - 1);
	}
	return 0;
}

static uint64_t entry_points_of(struct rs_clr *clr, uint64_t info)
{
	return rs_clr_get(clr, info, RS_CLR_R2R_COMPOSITE) +
	       rs_clr_offset(clr, RS_CLR_R2R_ENTRY_POINTS);
}

bool rs_clr_is_prepared(struct rs_clr *clr, uint64_t module, uint64_t start)
{
	uint64_t info = rs_clr_get(clr, module, RS_CLR_MODULE_R2R);

	return method_entered_at(clr, entry_points_of(clr, info), start) != 0;
}

static bool is_cold(struct rs_clr *clr, uint64_t info, uint64_t index)
{
	return rs_clr_get(clr, info, RS_CLR_R2R_COLD_COUNT) > 0 &&
	       index >= rs_clr_number(clr, rs_clr_get(clr, info, RS_CLR_R2R_COLD_MAP), 4);
}

static enum rs_clr_code_kind find_precompiled(struct rs_clr *clr, uint64_t base, uint64_t address,
					      struct rs_clr_code *code)
{
	uint64_t info = rs_clr_get(clr, code->module, RS_CLR_MODULE_R2R);
	uint64_t entry_points = entry_points_of(clr, info);
	struct rs_function_table functions =
		table_at(clr, rs_clr_get(clr, info, RS_CLR_R2R_FUNCTIONS),
			 rs_clr_get(clr, info, RS_CLR_R2R_FUNCTION_COUNT));
	struct rs_r2r_function body;
	struct rs_gcinfo gcinfo;
	uint32_t index;

	if (!find_function(clr, &functions, base, address, &index, code))
		return RS_CLR_STUB;
	if (is_cold(clr, info, index))
		return RS_CLR_UNKNOWN;
	/* Funclets follow their method, and have no entry point. */
	for (uint32_t back = 0; back <= rs_min(index, MOST_FUNCLETS); back++) {
		if (rs_function_table_get(&functions, index - back, &body) != RS_DECODED)
			return RS_CLR_UNKNOWN;
		code->start = base + body.begin;
		code->method = method_entered_at(clr, entry_points, code->start);
		if (code->method == 0)
			continue;
		if (rs_gcinfo_after(rs_bits_at(functions.input, base + body.unwind_info, 0),
				    &code->gcinfo) != RS_DECODED)
			return RS_CLR_UNKNOWN;
		if (back == 0)
			return RS_CLR_PRECOMPILED;
		if (rs_gcinfo_open(&gcinfo, rs_clr_input(clr), code->gcinfo) != RS_DECODED)
			return RS_CLR_UNKNOWN;
		return address - code->start < gcinfo.code_length ? RS_CLR_PRECOMPILED
								  : RS_CLR_STUB;
	}
	return RS_CLR_STUB;
}

static enum rs_clr_code_kind find(struct rs_clr *clr, uint64_t address, struct rs_clr_code *code)
{
	uint64_t section = rs_clr_section_at(clr, address);

	if (section == 0)
		return RS_CLR_NATIVE;
	uint64_t base = rs_clr_get(clr, section, RS_CLR_SECTION_BEGIN);
	uint64_t heap = rs_clr_section_heap(clr, section);

	if (heap != 0)
		return find_jitted(clr, base, heap, address, code);
	code->module = rs_clr_get(clr, section, RS_CLR_SECTION_MODULE);
	return code->module ? find_precompiled(clr, base, address, code) : RS_CLR_STUB;
}

bool rs_clr_find_code(struct rs_clr *clr, uint64_t address, struct rs_clr_code *code)
{
	uint64_t faults = clr->faults;

	*code = (struct rs_clr_code){ 0 };
	code->kind = find(clr, address, code);
	if (clr->faults != faults)
		code->kind = RS_CLR_UNKNOWN;
	if (code->kind == RS_CLR_JITTED || code->kind == RS_CLR_PRECOMPILED)
		return true;
	*code = (struct rs_clr_code){ .kind = code->kind, .module = code->module };
	return false;
}
