#include "libclr/formats/input.h"

#include "base/util.h"

const char *rs_decoded_text(enum rs_decoded result)
{
	static const char *const texts[] = {
		[RS_DECODED] = "was decoded",
		[RS_DECODE_ABSENT] = "does not exist",
		[RS_DECODE_CANNOT_TELL] = "does not say",
		[RS_DECODE_UNREADABLE] = "could not be read",
		[RS_DECODE_MALFORMED] = "is malformed",
		[RS_DECODE_NO_MEMORY] = "does not fit in memory",
	};

	return texts[result];
}

size_t rs_input_peek(const struct rs_input *input, uint64_t address, void *into, size_t length)
{
	const uint64_t page = 4 * RS_KIB;

	return input->read(input->context, address, into, rs_min(length, page - address % page));
}

bool rs_input_copy(const struct rs_input *input, uint64_t address, void *into, size_t length)
{
	for (size_t done = 0, got; done < length; done += got) {
		got = rs_input_peek(input, address + done, (uint8_t *)into + done, length - done);
		if (got == 0)
			return false;
	}
	return true;
}
