#include "libheap/findings/finding.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "libheap/runtimes/runtime.h"

static void free_finding(struct rs_finding *finding)
{
	free(finding->owner);
	free(finding->type);
	free(finding->message);
	free(finding->evidence);
	free(finding->advice);
}

void rs_finding_add_size(const struct rs_inquiry *inquiry, struct rs_finding *finding,
			 uint64_t start)
{
	uint64_t size = rs_blocks_size(&inquiry->heap->blocks, start);

	if (rs_heap_is_pooled(inquiry->heap, start))
		return;
	finding->least_size = finding->least_size ? rs_min(finding->least_size, size) : size;
	finding->greatest_size = rs_max(finding->greatest_size, size);
}

void rs_inquiry_add(struct rs_inquiry *inquiry, struct rs_finding finding)
{
	if (rs_array_push(&inquiry->findings, finding))
		return;
	free_finding(&finding);
	inquiry->failed = true;
}

void rs_inquiry_free(struct rs_inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->findings.count; i++)
		free_finding(&inquiry->findings.at[i]);
	rs_array_free(&inquiry->findings);
}

static void append(struct rs_inquiry *inquiry, char **text, const char *more)
{
	size_t length = *text ? strlen(*text) : 0;
	size_t size = strlen(more) + 1;
	char *longer = realloc(*text, length + size);

	if (longer)
		memcpy((*text = longer) + length, more, size);
	inquiry->failed |= !longer;
}

void rs_say(struct rs_inquiry *inquiry, char **text, const char *format, ...)
{
	char more[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(more, sizeof more, format, arguments);
	va_end(arguments);
	for (char *at = more; *at; at++)
		if ((uint8_t)*at < ' ')
			*at = ' ';
	append(inquiry, text, more);
}

void rs_say_address(struct rs_inquiry *inquiry, char **text, uint64_t address)
{
	struct rs_modules *modules = inquiry->heap->subject->modules;
	const struct rs_module *module = rs_modules_find(modules, address);
	struct rs_symbol symbol;

	if (module && rs_modules_symbol(modules, address, &symbol))
		rs_say(inquiry, text, "%.200s", symbol.name);
	else if (module)
		rs_say(inquiry, text, "%s+0x%" PRIx64, module->name, address - module->bias);
}

char **rs_evidence(struct rs_inquiry *inquiry, struct rs_finding *finding)
{
	if (finding->evidence)
		append(inquiry, &finding->evidence, "\n");
	return &finding->evidence;
}
