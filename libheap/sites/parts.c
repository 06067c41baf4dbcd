#include "libheap/sites/parts.h"

#include <ctype.h>

#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){ __VA_ARGS__, NULL })

enum {
	LONGEST_NAME = 256
};

static bool is_one_of(const char *word, const char *const *words)
{
	while (*words && strcmp(word, *words) != 0)
		words++;
	return *words != NULL;
}

static bool ends_in(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
	       strcmp(text + strlen(text) - strlen(ending), ending) == 0;
}

static bool is_library_module(const struct rs_module *module)
{
	return rs_module_is_libc(module) ||
	       RS_BEGINS(module->name, "libstdc++.", "libc++.", "libc++abi.", "libgcc_s.",
			 "libstd-", "libjemalloc", "libtcmalloc", "libmimalloc");
}

static bool is_library_file(const char *file)
{
	return strstr(file, "/include/c++/") || strstr(file, "/libstdc++-v3/") ||
	       (strstr(file, "/include/") && strstr(file, "/bits/")) ||
	       RS_BEGINS(file, "/rustc/", "/rust/deps/", "/usr/src/rustc-") ||
	       strstr(file, "/rustlib/src/");
}

/* Copies the qualified name, without the result's type, the parameters and template arguments. Of
 * Rust's "<T as Trait>::method" it keeps what is in the brackets. */
static void bare_name(const char *name, char bare[LONGEST_NAME])
{
	bool of_trait = *name == '<';
	size_t length = 0;
	int depth = 0;

	for (name += of_trait; *name && length < LONGEST_NAME - 1 && (depth > 0 || *name != '(');
	     name++) {
		bare[length] = '\0';
		if (ends_in(bare, "operator")) {
			length = (size_t)(stpncpy(bare + length, name,
						  rs_min(strcspn(name, "("),
							 LONGEST_NAME - 1 - length)) -
					  bare);
			break;
		}
		if (*name == '<' || *name == '>')
			depth += *name == '<' ? 1 : -(depth > 0);
		else if (depth == 0 && *name == ' ' && !of_trait)
			length = 0;
		else if (depth == 0)
			bare[length++] = *name;
	}
	bare[length] = '\0';
}

/* The C library's functions that allocate for their caller, as a static program names them. */
static bool is_gate(const char *name)
{
	if (RS_BEGINS(name, "__libc_", "_IO_new_"))
		name += strlen(*(name + 1) == '_' ? "__libc_" : "_IO_new_");
	name += RS_BEGINS(name, "_IO_") ? strlen("_IO_") : strspn(name, "_");
	return RS_BEGINS(name, "operator new", "rust_alloc", "rust_realloc", "cxa_allocate_") ||
	       IS_ONE_OF(name, "malloc", "calloc", "realloc", "reallocarray", "memalign",
			 "posix_memalign", "aligned_alloc", "valloc", "pvalloc", "strdup",
			 "strndup", "wcsdup", "asprintf", "asprintf_chk", "vasprintf",
			 "vasprintf_chk", "getline", "getdelim", "realpath", "getcwd", "fopen",
			 "fopen64", "fdopen", "popen", "tmpfile", "fmemopen", "open_memstream",
			 "opendir", "fdopendir", "scandir", "glob", "wordexp", "regcomp", "regexec",
			 "getaddrinfo", "getifaddrs", "iconv_open", "newlocale", "setlocale",
			 "setenv", "putenv", "tsearch", "hcreate", "pthread_create",
			 "pthread_setspecific", "backtrace_symbols", "tzset", "localtime",
			 "localtime_r", "mktime", "printf", "fprintf", "puts", "fputs", "fgets",
			 "fread", "fwrite");
}

static bool is_library_name(const char *name)
{
	name += strspn(name, "&*");
	return RS_BEGINS(name, "std::", "__gnu_cxx::", "__cxxabiv1::", "tcmalloc::", "alloc::",
			 "core::", "hashbrown::", "T as ", "I as ", "str as ", "[T] as ", "u8 as ",
			 "__rdl_", "__rg_", "__rustc::", "__libc_", "_IO_", "_dl_", "_nl_") ||
	       IS_ONE_OF(name, "_start", "start_thread", "clone", "clone3", "__clone", "__clone3");
}

/* Copies the next word of a name in any style, in lower case and without digits. */
static const char *next_word(const char *name, char word[LONGEST_NAME])
{
	size_t length = 0;

	while (*name && !isalpha((uint8_t)*name))
		name++;
	while (isalpha((uint8_t)*name) &&
	       !(length > 0 && isupper((uint8_t)*name) && islower((uint8_t)name[-1])))
		word[length++] = (char)tolower((uint8_t)*name++);
	word[length] = '\0';
	return name;
}

static bool says_allocate(const char *word)
{
	return !strstr(word, "dealloc") &&
	       (ends_in(word, "alloc") || ends_in(word, "allocate") || ends_in(word, "strdup") ||
		ends_in(word, "strndup") || ends_in(word, "memdup") || ends_in(word, "memalign") ||
		ends_in(word, "asprintf") || ends_in(word, "reallocarray"));
}

/* As in zmalloc_usable or MemoryContextAllocZero, but not in alloc_session. */
static bool ends_in_allocating(const char *name)
{
	char word[LONGEST_NAME] = "";
	bool allocates = false;

	while (name = next_word(name, word), *word)
		allocates = says_allocate(word) ||
			    (allocates && IS_ONE_OF(word, "n", "array", "usable", "zero", "zeroed",
						    "aligned", "extended", "huge", "internal",
						    "impl", "printf", "vprintf", "or", "die"));
	return allocates;
}

static enum rs_part judge(const struct rs_module *module, const struct rs_source_line *line)
{
	char name[LONGEST_NAME] = "";

	if (!module)
		return RS_PART_OWN;
	bare_name(line->function, name);
	if (is_library_module(module) || is_library_file(line->file))
		return RS_PART_LIBRARY;
	if (is_gate(name))
		return RS_PART_GATE;
	if (is_library_name(name))
		return RS_PART_LIBRARY;
	if (line->gives_memory || (!line->gives_no_memory && ends_in_allocating(name)))
		return RS_PART_WRAPPER;
	return strcasestr(name, "alloc") ? RS_PART_HELPER : RS_PART_OWN;
}

enum rs_part rs_part_of(const struct rs_module *module, struct rs_source_line *line)
{
	if (line->part == RS_PART_UNSEEN)
		line->part = (uint8_t)judge(module, line);
	return line->part;
}
