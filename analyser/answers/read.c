/* The answer to READ. */
#include <inttypes.h>

#include "analyser/analysis.h"

int rs_answer_read(struct rs_answer *answer, const struct rs_read_request *opts)
{
	static uint8_t bytes[RS_LINK_MOST_BYTES];
	struct rs_image *image = answer->analysis->subject.image;
	struct rs_range rest = { opts->address, opts->address + opts->size };

	if (rest.end < rest.start)
		return rs_fail(&answer->err, RS_EINVAL,
			       "the range to read wraps around; shorten it");
	while (rest.start < rest.end) {
		struct rs_range piece = { rest.start,
					  rest.start + rs_min(rs_range_size(rest), sizeof bytes) };
		struct rootscan_memory record = { .address = rest.start, .bytes = bytes };
		struct rs_extent run;

		rs_memory_next(&image->memory, &piece, &run);
		if (run.content != RS_MISSING)
			record.size = rs_memory_read(&image->memory, rest.start, bytes,
						     rs_range_size(run.range));
		else if (image->source && image->source->read)
			record.size = image->source->read(image->source, rest.start, bytes,
							  rs_range_size(run.range));
		if (record.size == 0)
			return rs_fail(
				&answer->err, RS_EMISSING, "cannot read 0x%" PRIx64 ": %s",
				rest.start,
				rs_mappings_find(&image->mappings, rest.start)
					? "it was not captured, and no hold reaches it; read "
					  "during the lease, or name the range in the capture"
					: "nothing is mapped there");
		if (rs_answer_put(answer, ROOTSCAN_RECORD_MEMORY, &record) < 0)
			return answer->err.code;
		rest.start += record.size;
	}
	return RS_OK;
}
