#include "libscan/area.h"

#include <inttypes.h>

static int check_tagging(struct rs_tagging tagging, struct rs_error *err)
{
	if ((unsigned)tagging.scheme > RS_SCHEME_TAGGED_OR_ZERO)
		return rs_fail(err, RS_EINVAL,
			       "scanner %u is unknown; use plain, masked, tagged or tagged-or-zero",
			       (unsigned)tagging.scheme);
	if (tagging.scheme == RS_SCHEME_PLAIN) {
		if (tagging.mask || tagging.pattern)
			return rs_fail(err, RS_EINVAL,
				       "the plain scanner takes no tag mask or pattern; "
				       "use masked, tagged or tagged-or-zero");
		return RS_OK;
	}
	if (tagging.mask == 0)
		return rs_fail(
			err, RS_EINVAL,
			"this scanner needs a tag mask; give one, such as 0x7, or use plain");
	if (tagging.mask == UINT64_MAX)
		return rs_fail(
			err, RS_EINVAL,
			"the tag mask leaves no bits for an address; set only the tag's bits");
	if (tagging.scheme == RS_SCHEME_MASKED && tagging.pattern)
		return rs_fail(
			err, RS_EINVAL,
			"the masked scanner takes no tag pattern; use tagged or tagged-or-zero");
	if (tagging.pattern & ~tagging.mask)
		return rs_fail(err, RS_EINVAL,
			       "tag pattern 0x%" PRIx64 " has bits outside tag mask 0x%" PRIx64
			       ", so no word can match; widen the mask or change the pattern",
			       tagging.pattern, tagging.mask);
	return RS_OK;
}

int rs_area_scanner_init(struct rs_area_scanner *scanner, struct rs_tagging tagging,
			 const struct rs_ranges *targets, struct rs_error *err)
{
	int status = check_tagging(tagging, err);

	if (status < 0)
		return status;
	struct rs_sieve sieve = {
		.tag_mask = tagging.mask,
		.tag = tagging.pattern,
		.other_tag = tagging.scheme == RS_SCHEME_TAGGED_OR_ZERO ? 0 : tagging.pattern,
		.any_tag = tagging.scheme == RS_SCHEME_PLAIN || tagging.scheme == RS_SCHEME_MASKED,
	};

	/* The kernel tests against the hull of the targets; only what passes is looked up. */
	if (targets->count > 0) {
		sieve.low = targets->at[0].start;
		sieve.span = targets->at[targets->count - 1].end - sieve.low;
	}
	*scanner = (struct rs_area_scanner){ sieve, rs_kernel_best(), targets };
	return RS_OK;
}

/* `reference` is within the hull. Neighbouring words tend to refer to one range, kept in `recent`.
 */
static bool is_target(const struct rs_ranges *targets, uint64_t reference, struct rs_range *recent)
{
	if (rs_range_holds(*recent, reference))
		return true;
	*recent = targets->at[rs_array_search(targets, reference)];
	return reference >= recent->start;
}

int rs_area_scan(const struct rs_area_scanner *scanner, const uint64_t *words, size_t count,
		 rs_area_visit *visit, void *context)
{
	uint32_t hits[RS_SIEVE_WORDS + RS_SIEVE_SLACK];
	struct rs_range recent = { 0, 0 };

	for (size_t first = 0; first < count; first += RS_SIEVE_WORDS) {
		size_t found = scanner->kernel->sift(&scanner->sieve, words + first,
						     rs_min(count - first, RS_SIEVE_WORDS), hits);

		for (size_t i = 0; i < found; i++) {
			size_t index = first + hits[i];
			uint64_t reference = words[index] & ~scanner->sieve.tag_mask;

			if (!is_target(scanner->targets, reference, &recent))
				continue;
			int status = visit(context, index, reference);

			if (status < 0)
				return status;
		}
	}
	return RS_OK;
}
