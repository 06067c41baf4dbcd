#include "libheap/findings/telling.h"

#include <ctype.h>

#include "libheap/types/managed.h"
#include "libheap/words.h"

#define BYTES_FOR_POINTERS (8 * RS_KIB)
#define MASK "***"

enum {
	BYTES_FOR_TEXT = 512,
	SHORTEST_STRING = 4, /* at a block's start, and with its zero */
	SHORTEST_RUN = 8,    /* anywhere; a pointer has up to six bytes that may look like text */
	SURE_RUN = 16,
	SHORTEST_SECRET = 12,
	LEAST_VARIETY = 4, /* of letters: less is a filling, not a text */
	MOST_VARIETY = 10,
	SHOWN = 4,
};

/* The length of the printable ASCII and whole UTF-8 at the start. */
static size_t printable_length(const uint8_t *bytes, size_t size)
{
	size_t length = 0;

	while (length < size) {
		uint8_t lead = bytes[length];
		size_t end = length + 1 + (lead >= 0xc2) + (lead >= 0xe0) + (lead >= 0xf0);

		if (lead < ' ' || (lead >= 0x7f && lead < 0xc2) || lead > 0xf4 || end > size)
			break;
		for (size_t i = length + 1; i < end; i++)
			if (bytes[i] >> 6 != 2)
				return length;
		length = end;
	}
	return length;
}

void rs_mask_secrets(char *text)
{
	for (size_t length; *text; text += length + (text[length] != '\0')) {
		bool has_digit = false;

		for (length = 0; isalnum((uint8_t)text[length]); length++)
			has_digit |= isdigit((uint8_t)text[length]) != 0;
		if (length < SHORTEST_SECRET || !has_digit)
			continue;
		memmove(text + strlen(MASK), text + length, strlen(text + length) + 1);
		length = strlen(MASK);
		memset(text, *MASK, length);
	}
}

static struct rs_quote quote_of(const uint8_t *bytes, size_t length, bool doubtful)
{
	size_t kept = printable_length(bytes, rs_min(length, RS_QUOTE_SIZE - 1));
	struct rs_quote quote = { .cut = kept < length, .doubtful = doubtful, .count = 1 };
	bool seen[UINT8_MAX + 1] = { false };

	while (!quote.cut && kept > 0 && bytes[kept - 1] == ' ')
		kept--;
	memcpy(quote.text, bytes, kept);
	rs_mask_secrets(quote.text);
	for (size_t i = 0, stem = 0; quote.text[i]; i++) {
		uint8_t byte = (uint8_t)quote.text[i];

		if (!isdigit(byte) && stem < sizeof quote.stem)
			quote.stem[stem++] = (char)byte;
		quote.variety += !seen[byte] && (isalpha(byte) || byte >= 0x80);
		seen[byte] = true;
	}
	return quote;
}

static void add_quote(struct rs_telling *telling, struct rs_quote quote)
{
	struct rs_quote *place = NULL;

	if (quote.variety < LEAST_VARIETY)
		return;
	for (size_t i = 0; i < telling->quote_count; i++) {
		struct rs_quote *known = &telling->quotes[i];

		if (memcmp(known->stem, quote.stem, sizeof quote.stem) == 0) {
			known->count++;
			return;
		}
		if (known->count == 1 && (!place || known->doubtful))
			place = known;
	}
	if (telling->quote_count < RS_TELLING_CLUES)
		place = &telling->quotes[telling->quote_count++];
	if (place)
		*place = quote;
}

static bool is_word(const uint8_t *bytes, size_t length)
{
	size_t lower = 0;

	for (size_t i = 0; i < length; i++)
		lower += islower(bytes[i]) != 0;
	return lower >= SHORTEST_STRING;
}

static void blank_pointers(const struct rs_heap *heap, uint8_t *bytes, size_t size)
{
	for (uint64_t at = 0, word; at + RS_WORD <= size; at += RS_WORD) {
		memcpy(&word, bytes + at, RS_WORD);
		if (word > UINT32_MAX && rs_mappings_find(&heap->subject->image->mappings, word))
			memset(bytes + at, 0, RS_WORD);
	}
}

static void add_texts(struct rs_telling *telling, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = printable_length(bytes + at, size - at);
		/* What is left of a pointer or a number has up to seven bytes. */
		bool is_string = at == 0 && length < size && bytes[length] == 0 &&
				 (length >= SHORTEST_RUN || is_word(bytes, length));

		if (length >= (is_string ? SHORTEST_STRING : SHORTEST_RUN))
			add_quote(telling,
				  quote_of(bytes + at, length, !is_string && length < SURE_RUN));
	}
}

static void add_destination(struct rs_telling *telling, struct rs_destination destination)
{
	for (size_t i = 0; i < telling->destination_count; i++) {
		struct rs_destination *known = &telling->destinations[i];

		if (known->module == destination.module && known->symbol == destination.symbol) {
			known->count++;
			return;
		}
	}
	if (telling->destination_count < RS_TELLING_CLUES)
		telling->destinations[telling->destination_count++] = destination;
}

static void add_pointer(struct rs_telling *telling, struct rs_modules *modules, uint64_t word)
{
	const struct rs_module *module = rs_modules_find(modules, word);
	uint8_t bytes[2 * RS_QUOTE_SIZE];
	struct rs_symbol symbol;

	/* Freed memory is full of links to the C library's bins. */
	if (!module || (rs_module_is_libc(module) && rs_range_holds(module->data, word)))
		return;
	bool named = rs_modules_symbol(modules, word, &symbol);

	add_destination(telling, (struct rs_destination){ module, named ? symbol.name : NULL, 1 });
	size_t size = named ? 0 : rs_modules_read(modules, word, bytes, sizeof bytes);
	size_t length = printable_length(bytes, size);

	if (length >= SHORTEST_STRING && (length == size || bytes[length] == 0))
		add_quote(telling, quote_of(bytes, length, false));
}

static void add_pointers(struct rs_telling *telling, const struct rs_heap *heap,
			 struct rs_range range)
{
	range.end = range.start + rs_min(rs_range_size(range), BYTES_FOR_POINTERS);
	for (struct rs_word_walk walk = rs_word_walk_over(heap, range); rs_word_walk_next(&walk);)
		if (walk.word >= RS_PAGE)
			add_pointer(telling, heap->subject->modules, walk.word);
}

void rs_telling_add(struct rs_telling *telling, const struct rs_heap *heap, struct rs_range range)
{
	uint8_t bytes[BYTES_FOR_TEXT];
	size_t size = rs_memory_read(&heap->subject->image->memory, range.start, bytes,
				     rs_min(rs_range_size(range), sizeof bytes));

	blank_pointers(heap, bytes, size);
	add_texts(telling, bytes, size);
	add_pointers(telling, heap, range);
}

void rs_telling_add_block(struct rs_telling *telling, const struct rs_inquiry *inquiry,
			  uint64_t start)
{
	const struct rs_naming *naming = rs_naming_of(inquiry->types);
	struct rs_range block = rs_blocks_range(&inquiry->heap->blocks, start);
	uint64_t object = rs_managed_object(inquiry->types, start);
	char value[BYTES_FOR_TEXT];
	struct rs_literal literal = { .text = value, .size = sizeof value };

	/* An object's buffer has indices and slack too. */
	if (object == 0)
		object = rs_managed_object(inquiry->types, rs_managed_whole(inquiry->types, start));
	if (object == 0) {
		rs_telling_add(telling, inquiry->heap, block);
		return;
	}
	if (naming->express(inquiry->types, object, &literal) && literal.is_text)
		add_texts(telling, (const uint8_t *)value, strlen(value) + 1);
	add_pointers(telling, inquiry->heap, block);
}

const struct rs_module *rs_telling_library(const struct rs_telling *telling)
{
	const struct rs_destination *best = NULL;

	for (size_t i = 0; i < telling->destination_count; i++) {
		const struct rs_destination *it = &telling->destinations[i];

		if (!it->module->executable && !rs_module_is_libc(it->module) &&
		    !RS_BEGINS(it->module->name, "libstdc++", "libc++", "libjemalloc",
			       "libtcmalloc", "libmimalloc") &&
		    (!best || it->count > best->count))
			best = it;
	}
	return best ? best->module : NULL;
}

static uint64_t worth(const struct rs_quote *quote)
{
	return (quote->count - quote->doubtful) * rs_min(quote->variety, MOST_VARIETY);
}

static int compare_quotes(const void *left, const void *right)
{
	int order = rs_compare(worth(right), worth(left));

	return order ? order
		     : strcmp(((const struct rs_quote *)left)->text,
			      ((const struct rs_quote *)right)->text);
}

void rs_tell_text(struct rs_inquiry *inquiry, struct rs_finding *finding,
		  struct rs_telling *telling)
{
	qsort(telling->quotes, telling->quote_count, sizeof *telling->quotes, compare_quotes);
	for (size_t i = 0; inquiry->contents && i < rs_min(telling->quote_count, SHOWN); i++) {
		const struct rs_quote *quote = &telling->quotes[i];

		/* What came once is not worth a place beside what came often. */
		if (worth(quote) * SHOWN <= worth(telling->quotes))
			break;
		rs_say(inquiry, i == 0 ? rs_evidence(inquiry, finding) : &finding->evidence,
		       "%s\"%s\"%s", i == 0 ? "Text in it: " : ", ", quote->text,
		       quote->cut ? "..." : "");
	}
}

static int compare_destinations(const void *left, const void *right)
{
	const struct rs_destination *a = left;
	const struct rs_destination *b = right;

	return a->count != b->count
		       ? rs_compare(b->count, a->count)
		       : strcmp(a->symbol ? a->symbol : "", b->symbol ? b->symbol : "");
}

void rs_tell_pointers(struct rs_inquiry *inquiry, struct rs_finding *finding,
		      struct rs_telling *telling)
{
	const struct rs_module *library = rs_telling_library(telling);
	size_t shown = 0;

	qsort(telling->destinations, telling->destination_count, sizeof *telling->destinations,
	      compare_destinations);
	if (library)
		rs_say(inquiry, rs_evidence(inquiry, finding), "It points into %s", library->name);
	for (size_t i = 0; i < telling->destination_count && shown < SHOWN - 1; i++) {
		const char *symbol = telling->destinations[i].symbol;

		/* A vtable has named its block already, and the C++ library's glue says little. */
		if (!symbol || RS_BEGINS(symbol, "vtable for ", "std::"))
			continue;
		if (shown++ > 0)
			rs_say(inquiry, &finding->evidence, ", ");
		else if (library)
			rs_say(inquiry, &finding->evidence, ", and at ");
		else
			rs_say(inquiry, rs_evidence(inquiry, finding), "It points at ");
		rs_say(inquiry, &finding->evidence, "%.60s", symbol);
	}
	if (library || shown > 0)
		rs_say(inquiry, &finding->evidence, ".");
}
