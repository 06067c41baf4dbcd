/* C++ without debugging information: the Itanium ABI's vtables, and libstdc++'s containers. */
#include <libiberty/demangle.h>

#include "libheap/graph/edges.h"
#include "libheap/types/types.h"

#define MAX_LOAD_OF_ONE UINT32_C(0x3f800000) /* the float in a hash table's default policy */

static void erase(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

/* The end of the template argument that begins at `at`. */
static const char *end_of_argument(const char *at)
{
	for (int depth = 0; *at && (depth > 0 || (*at != ',' && *at != '>')); at++)
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
	return at;
}

void rs_cxx_shorten(char *name)
{
	static const char *const defaults[] = { ", std::allocator<",
						", std::char_traits<",
						", std::less<",
						", std::hash<",
						", std::equal_to<",
						", std::default_delete<",
						", (__gnu_cxx::_Lock_policy)" };
	static const char *const noise[] = { "__cxx11::", "(anonymous namespace)::" };
	char *at;

	for (size_t i = 0; i < RS_COUNT(noise); i++)
		while ((at = strstr(name, noise[i])))
			erase(at, at + strlen(noise[i]));
	for (size_t i = 0; i < RS_COUNT(defaults); i++)
		while ((at = strstr(name, defaults[i])))
			erase(at, end_of_argument(at + 1));
	while ((at = strstr(name, " >")))
		erase(at, at + 1);
	while ((at = strstr(name, "basic_string<char>")))
		erase(mempcpy(at, "string", strlen("string")), at + strlen("basic_string<char>"));
}

static bool read_word(struct rs_modules *modules, uint64_t address, uint64_t *word)
{
	return rs_modules_read(modules, address, word, sizeof *word) == sizeof *word;
}

/* Before a vtable stand the offset to the whole object and its type_info, whose second word is the
 * class's mangled name. Stripping removes neither. */
static char *name_by_rtti(struct rs_modules *modules, uint64_t vtable)
{
	char mangled[1024] = { 0 };
	uint64_t info;
	uint64_t info_vtable;
	uint64_t name;

	if (!read_word(modules, vtable - RS_WORD, &info) ||
	    !read_word(modules, info, &info_vtable) || !rs_modules_find(modules, info_vtable) ||
	    !read_word(modules, info + RS_WORD, &name) || !rs_modules_find(modules, name))
		return NULL;
	rs_modules_read(modules, name, mangled, sizeof mangled - 1);
	const char *text = mangled + (mangled[0] == '*'); /* marks a class local to its file */

	/* A class's name begins so. Any single letter would pass for a built-in type. */
	return text[0] && strchr("123456789NSZ", text[0]) ? cplus_demangle_v3(text, DMGL_TYPES)
							  : NULL;
}

const struct rs_type *rs_cxx_class(struct rs_types *types, uint64_t vtable)
{
	static const char vtable_for[] = "vtable for ";
	static const char inplace[] = "std::_Sp_counted_ptr_inplace<";
	struct rs_modules *modules = types->heap->subject->modules;
	struct rs_symbol symbol;
	uint64_t offset;

	if (vtable % RS_WORD != 0 || !read_word(modules, vtable - 2 * RS_WORD, &offset) ||
	    offset != 0)
		return NULL;
	RS_AUTO_FREE char *name = name_by_rtti(modules, vtable);

	if (!name && rs_modules_symbol(modules, vtable, &symbol) &&
	    RS_BEGINS(symbol.name, vtable_for))
		name = strdup(symbol.name + strlen(vtable_for));
	if (!name)
		return NULL;
	rs_cxx_shorten(name);
	if (!RS_BEGINS(name, inplace))
		return rs_types_intern(types, RS_BY_VTABLE, "%s", name);
	const char *object = name + strlen(inplace);

	return rs_types_intern(types, RS_BY_VTABLE, "%.*s (make_shared)",
			       (int)(end_of_argument(object) - object), object);
}

static const struct rs_type *guess(struct rs_types *types, const char *what)
{
	return rs_types_intern(types, RS_BY_STRUCTURE, "%s", what);
}

const struct rs_type *rs_cxx_node(struct rs_types *types, uint64_t start, uint64_t size)
{
	const struct rs_heap *heap = types->heap;
	uint64_t first = rs_heap_word(heap, start);
	uint64_t second = rs_heap_word(heap, start + RS_WORD);

	if (size < 3 * RS_WORD || second % RS_WORD != 0 || !rs_mirror_at(heap->mirror, second))
		return NULL;
	/* A colour, then the parent, whose parent, left or right leads back. */
	for (uint64_t link = RS_WORD;
	     (uint32_t)first <= 1 && size > 4 * RS_WORD && link <= 3 * RS_WORD; link += RS_WORD)
		if (rs_heap_word(heap, second + link) == start &&
		    (uint32_t)rs_heap_word(heap, second) <= 1)
			return guess(types, "std::map node");
	if (first != start && rs_heap_word(heap, first + RS_WORD) == start &&
	    rs_heap_word(heap, second) == start)
		return guess(types, "std::list node");
	return NULL;
}

/* Whether an allocator would give a block of `size` for `wanted` bytes. */
static bool fits(uint64_t wanted, uint64_t size)
{
	return wanted > 0 && wanted <= size && size - wanted <= 24 + size / 4;
}

static bool give(struct rs_types *types, uint32_t *ids, uint64_t start, const struct rs_type *type)
{
	return rs_types_give(types, ids, rs_blocks_rank(&types->heap->blocks, start), type);
}

/* `after` holds the four words that follow a pointer to the start of `block`. */
static void name_by_referrer(struct rs_types *types, uint32_t *ids, uint64_t block,
			     const uint64_t after[4])
{
	const struct rs_heap *heap = types->heap;
	uint64_t size = rs_blocks_size(&heap->blocks, block);

	if (after[0] - block <= after[1] - block && fits(after[1] - block, size)) {
		give(types, ids, block, guess(types, "std::vector storage"));
	} else if (after[0] <= after[1] && after[1] >= 16 && fits(after[1] + 1, size) &&
		   (uint8_t)rs_heap_bits(heap, block + after[0]) == 0) {
		give(types, ids, block, guess(types, "std::string text"));
	} else if ((uint32_t)after[3] == MAX_LOAD_OF_ONE && after[0] <= size &&
		   fits(after[0] * RS_WORD, size)) {
		const struct rs_type *node = guess(types, "std::unordered_map node");

		give(types, ids, block, guess(types, "std::unordered_map buckets"));
		for (uint64_t at = after[1];
		     rs_blocks_size(&heap->blocks, at) != 0 && give(types, ids, at, node);)
			at = rs_heap_word(heap, at);
	}
}

static void name_referents(struct rs_types *types, uint32_t *ids, struct rs_range range)
{
	const struct rs_heap *heap = types->heap;
	struct rs_word_walk walk = rs_references_in(heap, range).words;

	while (rs_word_walk_next(&walk)) {
		uint64_t after[4] = { 0 };

		if (!rs_blocks_tile(&heap->blocks, walk.word))
			continue;
		for (uint64_t i = 0;
		     i < RS_COUNT(after) && walk.address + (i + 1) * RS_WORD < range.end; i++)
			after[i] = rs_heap_word(heap, walk.address + (i + 1) * RS_WORD);
		/* These cheap tests spare most pointers a cache miss. */
		if ((after[0] - walk.word <= after[1] - walk.word &&
		     after[1] - walk.word < 64 * RS_GIB) ||
		    (after[0] <= after[1] && after[1] - 16 < RS_GIB) ||
		    (uint32_t)after[3] == MAX_LOAD_OF_ONE)
			name_by_referrer(types, ids, walk.word, after);
	}
}

void rs_cxx_assign(struct rs_types *types, uint32_t *ids, bool all)
{
	const struct rs_blocks *blocks = &types->heap->blocks;
	struct rs_block_walk walk = { .blocks = blocks };

	for (size_t i = 0; all && i < types->sources->list.count; i++)
		name_referents(types, ids, types->sources->list.at[i].range);
	for (uint32_t rank = 0; rank < blocks->count; rank++) {
		if (!all && types->states[rank] == RS_STATE_REACHABLE)
			continue;
		uint64_t start = all ? rs_block_walk_next(&walk) : rs_blocks_select(blocks, rank);

		name_referents(types, ids, rs_blocks_range(blocks, start));
	}
}
