#include "protocol/suppression_index.h"

#include <ctype.h>

enum {
	LONGEST = 200
};

struct key {
	uint64_t drawer;
	uint64_t size;
	char text[LONGEST];
};

/* Gives the key's size. Case is left to the rule. */
static size_t make_key(struct key *key, const struct rs_rule_index *index, size_t drawer,
		       uint64_t size, const char *text)
{
	size_t length = strnlen(text, rs_min(index->at[drawer].length, LONGEST));

	key->drawer = drawer;
	key->size = index->at[drawer].by_size ? size : 0;
	for (size_t i = 0; i < length; i++)
		key->text[i] = (char)tolower((uint8_t)text[i]);
	return offsetof(struct key, text) + length;
}

/* Writes what all that the glob matches begins with. Gives its length, as a drawer has it. */
static size_t literal_start(const char *glob, char start[LONGEST + 1])
{
	size_t length = 0;

	for (; length < LONGEST && !strchr("*?[", *glob); glob++) {
		glob += glob[0] == '\\' && glob[1] != '\0';
		start[length++] = *glob;
	}
	start[length] = '\0';
	return *glob ? length : SIZE_MAX;
}

bool rs_rule_index_add(struct rs_rule_index *index, uint64_t size, char *const globs[RS_GLOBS],
		       uint32_t number, uint32_t *older)
{
	struct rs_rule_drawer wanted = { .by_size = size != 0 };
	char start[LONGEST + 1] = "";
	size_t drawer = 0;
	struct key key;

	for (enum rs_glob glob = 0; glob < RS_GLOBS && wanted.length == 0; glob++) {
		wanted.glob = glob;
		wanted.length = globs[glob] ? literal_start(globs[glob], start) : 0;
	}
	while (drawer < index->count && (index->at[drawer].glob != wanted.glob ||
					 index->at[drawer].by_size != wanted.by_size ||
					 index->at[drawer].length != wanted.length))
		drawer++;
	if (drawer == index->count && !rs_array_push(index, wanted))
		return false;
	size_t key_size = make_key(&key, index, drawer, size, start);
	uint32_t *newest = rs_map_find(&index->newest, &key, key_size);

	*older = newest ? *newest : 0;
	if (newest)
		*newest = number;
	return newest || rs_map_add(&index->newest, &key, key_size, &number, sizeof number);
}

uint32_t rs_rule_index_find(const struct rs_rule_index *index, size_t drawer, uint64_t size,
			    const char *const texts[RS_GLOBS])
{
	struct key key;
	size_t key_size = make_key(&key, index, drawer, size, texts[index->at[drawer].glob]);
	const uint32_t *newest = rs_map_find(&index->newest, &key, key_size);

	return newest ? *newest : 0;
}

void rs_rule_index_free(struct rs_rule_index *index)
{
	rs_map_free(&index->newest);
	rs_array_free(index);
}
