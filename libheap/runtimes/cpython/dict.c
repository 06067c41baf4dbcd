#include "libheap/runtimes/cpython/dict.h"

#include "libheap/runtimes/cpython/scalars.h"

enum {
	GENERAL_KEYS = 0,
	MOST_SEARCHED = 1 << 16,
};

/* 3.10 has the number of indices in the second word, and they are as wide as that needs. */
static uint64_t index_bytes(const struct rs_py *py, uint64_t keys)
{
	if (py->layout.keys_log2_index_bytes != RS_PY_ABSENT)
		return UINT64_C(1)
		       << (rs_py_bits(py, keys + py->layout.keys_log2_index_bytes) & 63);
	uint64_t count = rs_py_word(py, keys + RS_WORD);

	return count * (count <= UINT8_MAX    ? 1
			: count <= UINT16_MAX ? 2
			: count <= UINT32_MAX ? 4
					      : 8);
}

struct rs_py_keys rs_py_keys_at(const struct rs_py *py, uint64_t keys, uint64_t end)
{
	const struct rs_py_layout *layout = &py->layout;
	bool hashed = layout->keys_kind == RS_PY_ABSENT ||
		      (uint8_t)rs_py_bits(py, keys + layout->keys_kind) == GENERAL_KEYS;
	uint64_t entries = keys + layout->keys_indices + index_bytes(py, keys);
	uint64_t room = entries > keys && entries % RS_WORD == 0
				? rs_range_size((struct rs_range){ entries, end })
				: 0;

	return (struct rs_py_keys){
		.first_key = entries + (hashed ? RS_WORD : 0),
		.stride = hashed ? 3 * RS_WORD : 2 * RS_WORD,
		.count = rs_min(rs_py_word(py, keys + layout->keys_count),
				hashed ? room / (3 * RS_WORD) : room / (2 * RS_WORD)),
	};
}

uint64_t rs_py_dict_get(const struct rs_py *py, uint64_t dict, const char *key)
{
	if (!rs_py_is(py, dict, RS_PY_IS_DICT))
		return 0;
	struct rs_py_keys keys =
		rs_py_keys_at(py, rs_py_word(py, dict + py->layout.dict_keys), UINT64_MAX);
	uint64_t values = rs_py_word(py, dict + py->layout.dict_values);

	for (uint64_t i = 0; i < rs_min(keys.count, MOST_SEARCHED); i++)
		if (rs_py_text_is(py, rs_py_word(py, rs_py_key_slot(&keys, i)), key))
			return rs_py_word(py,
					  values ? values + py->layout.values_items + i * RS_WORD
						 : rs_py_key_slot(&keys, i) + RS_WORD);
	return 0;
}
