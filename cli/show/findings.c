#include "cli/show/findings.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/util.h"
#include "cli/output/output.h"
#include "cli/output/text.h"

enum {
	INDENT = 5,
	NARROWEST = 40
};

/* Only a terminal gets line breaks: in a file, grep should find a whole sentence. */
static size_t room_for_words(void)
{
	struct winsize window;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col >= NARROWEST
		       ? window.ws_col - (size_t)INDENT
		       : SIZE_MAX;
}

/* A command in backquotes stays on one line, to be copied. */
static const char *last_break(const char *text, size_t room)
{
	const char *space = NULL;
	bool quoted = false;

	for (const char *at = text; at < text + room; at++) {
		quoted ^= *at == '`';
		space = *at == ' ' && !quoted ? at : space;
	}
	return space ? space : memrchr(text, ' ', room);
}

/* Goes on from the indent. */
static void show_words(enum style style, const char *text, size_t length)
{
	for (size_t room = room_for_words(); length > 0;) {
		const char *space = length > room ? last_break(text, room) : NULL;
		size_t taken = space ? (size_t)(space - text) : length;
		RS_AUTO_FREE char *line = must_get(strndup(text, taken));

		text_styled_line(style, line);
		text += taken + (space != NULL);
		length -= taken + (space != NULL);
		if (length > 0)
			text_pad(0, INDENT);
	}
}

void show_finding(const struct rootscan_finding *finding, size_t place, const char *target)
{
	RS_AUTO_FREE char *advice = formatted("To do: %s", finding->advice);

	printf("%*zu. ", INDENT - 2, place + 1);
	show_words(STYLE_WARNING, finding->message, strlen(finding->message));
	for (const char *line = finding->evidence; *line; line += strspn(line, "\n")) {
		size_t length = strcspn(line, "\n");

		text_pad(0, INDENT);
		show_words(STYLE_PLAIN, line, length);
		line += length;
	}
	text_pad(0, INDENT);
	show_words(STYLE_FUNCTION, advice, strlen(advice));
	if (finding->address == 0)
		return;
	text_pad(0, INDENT);
	text_style(STYLE_FAINT);
	text_print("See one: rootscan show %s 0x%" PRIx64, target, finding->address);
	text_style(STYLE_PLAIN);
	put_char('\n');
}

void show_findings(const struct audit *audit, uint64_t top)
{
	size_t shown = rs_min(audit->findings.count, top);

	text_heading("Findings");
	for (size_t i = 0; i < shown; i++)
		show_finding(&audit->findings.at[i], i, audit->target);
	if (shown == 0)
		text_line("%*sNone: no one cause has a notable part of this memory.", INDENT, "");
	else if (shown < audit->findings.count)
		text_line("%*s%s left out; see --top all.", INDENT, "",
			  as_count(audit->findings.count - shown, "smaller finding").text);
}
