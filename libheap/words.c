#include "libheap/words.h"

#include "libimage/elf/module_files.h"

bool rs_module_has_text(struct rs_modules *modules, const struct rs_module *module,
			const char *text)
{
	struct rs_range rest = rs_module_section(modules, module, ".rodata");
	size_t length = strlen(text);
	char window[65536];

	for (size_t got = sizeof window; got == sizeof window; rest.start += got - length) {
		got = rs_modules_read(modules, rest.start, window,
				      rs_min(sizeof window, rs_range_size(rest)));
		if (memmem(window, got, text, length))
			return true;
	}
	return false;
}
