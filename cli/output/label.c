#include "cli/output/label.h"

#include <locale.h>
#include <string.h>

#include "base/util.h"
#include "cli/output/escape.h"
#include "cli/output/status.h"

enum {
	LONGEST = 1000 /* bytes of the original */
};

/* Where the locale is missing, the plain one escapes all but ASCII. */
static locale_t utf8_locale(void)
{
	static locale_t locale;

	if (!locale)
		locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (!locale)
		locale = newlocale(LC_CTYPE_MASK, "C", NULL);
	return locale;
}

char *label_of(const char *text)
{
	RS_AUTO_FREE char *start = must_get(strndup(text, LONGEST));
	char *label = NULL;
	size_t size;
	FILE *stream = must_get(open_memstream(&label, &size));
	locale_t users = uselocale(utf8_locale());

	text_escape(stream, start);
	uselocale(users);
	if (text[strlen(start)])
		fputs("...", stream);
	need_memory(fclose(stream) == 0);
	return label;
}
