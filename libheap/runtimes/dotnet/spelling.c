#include "libheap/runtimes/dotnet/spelling.h"

#include <stdarg.h>
#include <stdio.h>

#include "libclr/formats/metadata.h"

enum {
	LONGEST_TEXT = 1024
};

#define ASYNC_BOX "System.Runtime.CompilerServices.AsyncTaskMethodBuilder+AsyncStateMachineBox<"

static const char *const keywords[][2] = {
	{ "Boolean", "bool" },  { "Byte", "byte" },     { "SByte", "sbyte" },
	{ "Char", "char" },     { "Int16", "short" },   { "UInt16", "ushort" },
	{ "Int32", "int" },     { "UInt32", "uint" },   { "Int64", "long" },
	{ "UInt64", "ulong" },  { "Single", "float" },  { "Double", "double" },
	{ "String", "string" }, { "Object", "object" }, { "Decimal", "decimal" },
};

/* These are dropped, as are Microsoft's. Others stay, since System.Timers and System.Threading both
 * have a Timer. */
static const char *const plain_namespaces[] = { "System.", "System.Collections.Generic.",
						"System.Collections.Concurrent.",
						"System.Threading.Tasks.",
						"System.Runtime.CompilerServices." };

const char *rs_dn_text(struct rs_dn *dn, const char *format, ...)
{
	char text[LONGEST_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	size_t size = strlen(text) + 1;
	const char *copy = rs_map_find(&dn->texts, text, size);

	copy = copy ? copy : rs_map_add(&dn->texts, text, size, text, size);
	dn->clr->out_of_memory |= !copy;
	return copy ? copy : "";
}

static bool equals(const char *text, size_t length, const char *word)
{
	return strlen(word) == length && strncmp(text, word, length) == 0;
}

/* Writes no more than `length` bytes, and gives the end. */
static char *put_dotted(char *end, const char *name, size_t length)
{
	const char *dot = memrchr(name, '.', length);
	size_t prefix = dot ? (size_t)(dot + 1 - name) : 0;
	size_t dropped = RS_BEGINS(name, "Microsoft.") ? prefix : 0;

	for (size_t i = 0; equals(name, prefix, "System.") && i < RS_COUNT(keywords); i++)
		if (equals(name + prefix, length - prefix, keywords[i][0]))
			return stpcpy(end, keywords[i][1]);
	for (size_t i = 0; i < RS_COUNT(plain_namespaces); i++)
		dropped = equals(name, prefix, plain_namespaces[i]) ? prefix : dropped;
	return mempcpy(end, name + dropped, length - dropped);
}

/* The box's last argument is the state machine, as in "Shop+<Serve>d__3". */
static const char *name_async_call(struct rs_dn *dn, const char *name)
{
	const char *end = strstr(name, ">d__") ? strstr(name, ">d__") : strstr(name, ">d>");
	const char *machine =
		end && RS_BEGINS(name, ASYNC_BOX) ? memrchr(name, '+', (size_t)(end - name)) : NULL;
	const char *owner =
		machine && machine[1] == '<' ? memrchr(name, ' ', (size_t)(machine - name)) : NULL;

	return owner ? rs_dn_text(dn, "async%.*s+%.*s", (int)(machine - owner), owner,
				  (int)(end - machine - 2), machine + 2)
		     : name;
}

const char *rs_dn_shorten(struct rs_dn *dn, const char *name)
{
	char text[LONGEST_TEXT];
	char *end = text;

	if (strlen(name) >= sizeof text)
		return name;
	for (name = name_async_call(dn, name); *name;) {
		size_t length = strcspn(name, "<>[],*&+ ");

		end = put_dotted(end, name, length);
		name += length;
		if (*name)
			*end++ = *name++;
	}
	*end = '\0';
	for (char *nested = text; (nested = strchr(nested, '+'));)
		*nested = '.';
	return rs_dn_text(dn, "%s", text);
}

/* Its own name follows the last dot that is in no list of arguments. */
const char *rs_dn_method_name(struct rs_dn *dn, const char *name)
{
	size_t length = strlen(name);
	int depth = 0;

	while (length > 0 && (name[--length] != '.' || depth > 0))
		depth += (name[length] == '>') - (name[length] == '<');
	return rs_dn_text(dn, "%s%s", rs_dn_shorten(dn, rs_dn_text(dn, "%.*s", (int)length, name)),
			  name + length);
}

bool rs_dn_is_frameworks(const char *name)
{
	return RS_BEGINS(name, "System.", "Microsoft.", "Internal.", "Interop+");
}

const char *rs_dn_field_name(struct rs_dn *dn, const struct rs_clr_type *owner,
			     const struct rs_clr_declared *field)
{
	char name[RS_METADATA_NAME_SIZE];

	rs_clr_field_name(dn->clr, owner, field->token, name, sizeof name);
	const char *end = name[0] == '<' ? strrchr(name, '>') : NULL;

	if (name[0] == '\0')
		return rs_dn_text(dn, "(field 0x%x)", field->token);
	if (strcmp(name, "<>4__this") == 0)
		return "this";
	return end && end > name + 1 ? rs_dn_text(dn, "%.*s", (int)(end - name - 1), name + 1)
				     : rs_dn_text(dn, "%s", name);
}
