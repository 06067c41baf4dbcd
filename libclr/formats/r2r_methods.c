/* Which method each runtime function belongs to, from the image's two tables of entry points. */
#include "base/util.h"
#include "libclr/formats/elements.h"
#include "libclr/formats/metadata.h"
#include "libclr/formats/r2r.h"

enum {
	BLOCK = 16, /* elements of a sparse array under one tree */
	MOST_METHODS = 1 << 21,
	MOST_SIGNATURE = 1 << 16,      /* bytes */
	MOST_ALL_SIGNATURES = 1 << 26, /* entries can share bytes, so their size is no bound */
};

/* As many one bits as further bytes, a zero, and the value. */
static uint32_t read_number(struct rs_bits *bits, unsigned *width)
{
	unsigned bytes = 1;

	while (rs_bits_read(bits, 1) && rs_bits_require(bits, bytes < 5))
		bytes++;
	*width = bytes < 5 ? 7 * bytes : 32;
	if (bytes == 5)
		rs_bits_read(bits, 3);
	return rs_bits_read(bits, *width);
}

static uint32_t read_unsigned(struct rs_bits *bits)
{
	unsigned width;

	return read_number(bits, &width);
}

/* A signed distance from where the number stands. Returns an RVA. */
static uint32_t read_relative(struct rs_bits *bits, uint32_t rva)
{
	uint32_t here = rva + (uint32_t)rs_bits_byte(bits), distance, sign;
	unsigned width;

	distance = read_number(bits, &width);
	sign = 1U << (width - 1);
	return here + ((distance ^ sign) - sign);
}

/* An index of 1, 2 or 4 bytes an entry, whose offsets count from its start. */
static uint64_t read_index(struct rs_bits *bits, uint64_t start, uint32_t size_code, uint64_t entry)
{
	if (!rs_bits_require(bits, size_code <= 2))
		return 0;
	rs_bits_seek_byte(bits, start + (entry << size_code));
	return start + rs_bits_read(bits, 8U << size_code);
}

static void add_entry(const struct rs_r2r *r2r, struct rs_bits *bits, struct rs_r2r_method method,
		      struct rs_r2r_methods *methods)
{
	uint32_t entry = read_unsigned(bits);

	method.function = entry >> (entry & 1 ? 2 : 1); /* the low bits tell of its fixups */
	if (rs_bits_require(bits,
			    method.function < r2r->table.count && methods->count < MOST_METHODS) &&
	    !rs_array_push(methods, method))
		rs_bits_fail(bits, RS_DECODE_NO_MEMORY);
}

/* Descends a block's tree, and leaves `bits` at the element if it is there. A node says which
 * children it has, and where the right one is; one with neither is a lone element. */
static bool find_element(struct rs_bits *bits, uint32_t element)
{
	for (uint32_t bit = BLOCK / 2; bit > 0; bit /= 2) {
		uint64_t node_at = rs_bits_byte(bits);
		uint32_t node = read_unsigned(bits);

		if (node % 4 == 0)
			return node / 4 == element && rs_bits_good(bits);
		if (!(node & (element & bit ? 2 : 1)))
			return false;
		if (element & bit)
			rs_bits_seek_byte(bits, node_at + node / 4);
	}
	return true;
}

/* A sparse array, by row. */
static enum rs_decoded list_plain(const struct rs_r2r *r2r, struct rs_r2r_methods *methods)
{
	struct rs_bits index = rs_pe_bits(&r2r->pe, r2r->method_entries.rva), tree = index;
	uint32_t header = read_unsigned(&index), count = header / 4;
	uint64_t start = rs_bits_byte(&index);

	rs_bits_require(&index, count <= MOST_METHODS);
	for (uint32_t i = 0; i < count && rs_bits_good(&index) && rs_bits_good(&tree); i++) {
		rs_bits_seek_byte(&tree, read_index(&index, start, header % 4, i / BLOCK));
		if (rs_bits_good(&index) && find_element(&tree, i % BLOCK))
			add_entry(r2r, &tree,
				  (struct rs_r2r_method){ .token = RS_TOKEN_METHOD_DEF + i + 1 },
				  methods);
	}
	rs_bits_fail(&index, tree.result);
	return index.result;
}

/* Returns the MethodDef, or 0 if the signature names none of this image. */
static uint32_t read_method_signature(struct rs_bits *bits)
{
	uint32_t flags = rs_read_compressed(bits), row;
	bool is_ours = !(flags & (RS_R2R_IN_OTHER_MODULE | RS_R2R_BY_SLOT | RS_R2R_BY_MEMBER_REF));

	if (flags & RS_R2R_IN_OTHER_MODULE)
		rs_read_compressed(bits);
	if (flags & RS_R2R_HAS_OWNER) {
		uint64_t owner_at = bits->at;

		is_ours = rs_bits_read(bits, 8) != RS_ELEMENT_R2R_MODULE && is_ours;
		bits->at = owner_at;
		rs_skip_type(bits);
	}
	row = rs_read_compressed(bits);
	if (flags & RS_R2R_HAS_INSTANTIATION)
		for (uint32_t left = rs_read_compressed(bits); left > 0 && rs_bits_good(bits);
		     left--)
			rs_skip_type(bits);
	if (flags & RS_R2R_HAS_CONSTRAINT)
		rs_skip_type(bits);
	return is_ours && row <= RS_TOKEN_ROW ? RS_TOKEN_METHOD_DEF + row : 0;
}

/* A hash table. Its buckets lie one after another, and hold a byte of hash and a pointer each. */
static enum rs_decoded list_instances(const struct rs_r2r *r2r, struct rs_r2r_methods *methods)
{
	struct rs_bits bits = rs_pe_bits(&r2r->pe, r2r->instance_entries.rva);
	uint32_t size_code = rs_bits_read(&bits, 2), buckets_log = rs_bits_read(&bits, 6);
	uint64_t end = read_index(&bits, 1, size_code, UINT64_C(1) << buckets_log % 32), spent = 0;

	rs_bits_require(&bits, buckets_log < 32);
	rs_bits_seek_byte(&bits, read_index(&bits, 1, size_code, 0));
	while (rs_bits_byte(&bits) < end && rs_bits_require(&bits, spent < MOST_ALL_SIGNATURES)) {
		struct rs_r2r_method method;
		struct rs_bits entry;

		rs_bits_skip_bytes(&bits, 1);
		method.signature = read_relative(&bits, r2r->instance_entries.rva);
		if (!rs_bits_good(&bits))
			break;
		entry = rs_pe_bits(&r2r->pe, method.signature);
		entry.size = rs_min(entry.size, MOST_SIGNATURE);
		method.token = read_method_signature(&entry);
		add_entry(r2r, &entry, method, methods);
		spent += rs_bits_byte(&entry);
		rs_bits_fail(&bits, entry.result);
	}
	return bits.result;
}

static int by_function(const void *left, const void *right)
{
	const struct rs_r2r_method *a = left, *b = right;

	return a->function != b->function ? rs_compare(a->function, b->function)
					  : rs_compare(a->token, b->token);
}

enum rs_decoded rs_r2r_methods(const struct rs_r2r *r2r, struct rs_r2r_methods *methods)
{
	enum rs_decoded result = RS_DECODED;

	methods->count = 0;
	if (r2r->method_entries.size > 0)
		result = list_plain(r2r, methods);
	if (result == RS_DECODED && r2r->instance_entries.size > 0)
		result = list_instances(r2r, methods);
	if (result != RS_DECODED)
		methods->count = 0;
	rs_array_sort(methods, by_function);
	return result;
}

/* Cold parts come last in the table. The map pairs the first of each method's with its body. */
static enum rs_decoded find_hot_part(const struct rs_r2r *r2r, uint32_t *function)
{
	struct {
		uint32_t cold, hot;
	} pair;
	uint32_t wanted = *function;

	for (uint32_t low = 0, high = r2r->hot_cold_map.size / sizeof pair; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		enum rs_decoded result =
			rs_pe_copy(&r2r->pe, r2r->hot_cold_map.rva + middle * (uint32_t)sizeof pair,
				   &pair, sizeof pair);

		if (result != RS_DECODED)
			return result;
		if (pair.cold <= wanted) {
			*function = pair.hot;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return RS_DECODED;
}

enum rs_decoded rs_r2r_method_of(const struct rs_r2r *r2r, const struct rs_r2r_methods *methods,
				 uint32_t function, struct rs_r2r_method *method)
{
	enum rs_decoded result =
		function < r2r->table.count ? find_hot_part(r2r, &function) : RS_DECODE_ABSENT;
	size_t low = 0, high = methods->count;

	if (result != RS_DECODED)
		return result;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (methods->at[middle].function <= function)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return RS_DECODE_ABSENT;
	*method = methods->at[low - 1];
	return RS_DECODED;
}
