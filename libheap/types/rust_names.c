/* The names of Rust's types, as a programmer would write them. */
#include <ctype.h>
#include <stdio.h>

#include "libheap/types/types.h"

enum {
	LONGEST_NAME = 512
};

struct piece {
	const char *at;
	int length;
};

struct name {
	char text[LONGEST_NAME];
	size_t length;
};

static void append(struct name *name, const char *before, struct piece piece)
{
	snprintf(name->text + name->length, sizeof name->text - name->length, "%s%.*s", before,
		 piece.length, piece.at);
	name->length += strlen(name->text + name->length);
}

static bool is(struct piece piece, const char *text)
{
	return strncmp(piece.at, text, (size_t)piece.length) == 0 && text[piece.length] == '\0';
}

/* A name, or one of the compiler's making such as "{impl#0}". */
static struct piece segment_at(const char *at)
{
	int length = 0;

	while (length < LONGEST_NAME && at[length] &&
	       (isalnum((uint8_t)at[length]) || strchr("_{#}", at[length]) || at[length] & 0x80))
		length++;
	return (struct piece){ at, length };
}

/* Appends what is worth saying of the path at `at`, and gives its end. */
static const char *append_path(struct name *name, const char *at)
{
	static const char *const defaults[] = { "alloc::alloc::Global",
						"std::hash::random::RandomState",
						"std::collections::hash::map::RandomState" };
	/* The block behind a pointer goes by the pointer's name. */
	static const char *const renamed[][2] = { { "alloc::sync::ArcInner", "Arc" },
						  { "alloc::rc::RcInner", "Rc" },
						  { "alloc::rc::RcBox", "Rc" } };
	static const char *const nameless[][2] = { { "{closure_env#", "closure in " },
						   { "{async_fn_env#", "async fn " },
						   { "{async_block_env#", "async block in " } };
	struct piece last = segment_at(at);
	struct piece function = { at, 0 };

	while (RS_BEGINS(last.at + last.length, "::")) {
		if (last.at[0] != '{')
			function = last;
		last = segment_at(last.at + last.length + 2);
	}
	const char *end = last.at + last.length;
	struct piece path = { at, (int)rs_min((size_t)(end - at), LONGEST_NAME) };
	const char *before = "";

	for (size_t i = 0; i < RS_COUNT(defaults); i++)
		if (is(path, defaults[i]) && name->length >= 2 &&
		    strcmp(name->text + name->length - 2, ", ") == 0) {
			name->text[name->length -= 2] = '\0';
			return end;
		}
	for (size_t i = 0; i < RS_COUNT(renamed); i++)
		if (is(path, renamed[i][0]))
			last = segment_at(renamed[i][1]);
	for (size_t i = 0; i < RS_COUNT(nameless); i++)
		if (RS_BEGINS(last.at, nameless[i][0])) {
			before = nameless[i][1];
			last = function;
		}
	append(name, before, last);
	return end;
}

const char *rs_rust_name(struct rs_types *types, const char *qualifier, const char *own)
{
	RS_AUTO_FREE char *whole = NULL;
	struct name name = { 0 };

	if (asprintf(&whole, "%s%s", qualifier, own) < 0) {
		whole = NULL;
		types->failed = true;
		return "";
	}
	for (const char *at = whole; *at && name.length + 1 < LONGEST_NAME;)
		if (segment_at(at).length > 0)
			at = append_path(&name, at);
		else
			append(&name, "", (struct piece){ at++, 1 });
	return rs_types_text(types, "%s%s", name.text, name.length + 1 < LONGEST_NAME ? "" : "...");
}
