/* Taking the image of another hold of the same program, in place of the last. */
#include "analyser/analysis.h"

static bool own(void *array_at, size_t *capacity, size_t count, size_t item_size)
{
	const void *shared = *(void **)array_at;

	*(void **)array_at = NULL;
	*capacity = 0;
	if (!rs_array_grow(array_at, capacity, count + 1, item_size))
		return false;
	memcpy(*(void **)array_at, shared, count * item_size);
	return true;
}

/* So that it can grow, and be freed as any other. */
#define OWN(array) own(&(array)->at, &(array)->capacity, (array)->count, sizeof *(array)->at)

static bool replace_image(struct rs_image *image, const struct rs_image *next)
{
	struct rs_mapped_files files = image->files;
	struct rs_ranges consulted = image->consulted; /* the unwinder will not read those again */
	struct rs_image_source *source = image->source;

	image->files = (struct rs_mapped_files){ 0 };
	image->consulted = (struct rs_ranges){ 0 };
	if (image->threads.capacity == 0)
		image->threads.at = NULL;
	rs_image_free(image);
	rs_image_assign(image, next);
	image->files = files;
	image->consulted = consulted;
	image->source = source;
	image->threads.capacity = 0; /* they stay where they are, since their names come later */
	return OWN(&image->mappings) && OWN(&image->memory);
}

int rs_analysis_renew(struct rs_analysis *analysis, const struct rs_message *message,
		      struct rs_error *err)
{
	struct rs_subject *subject = &analysis->subject;
	struct rs_link_renew renew;

	if (rs_link_decode(message, RS_LINK_RENEW, &renew, err) < 0)
		return err->code;
	const struct rs_handover *next = (const void *)(uintptr_t)renew.handover;
	/* A runtime's code comes and goes without a change of the mappings. */
	bool same_modules = renew.same_modules && !subject->managed;

	rs_dotnet_free(&analysis->dotnet);
	analysis->dotnet = (struct rs_dotnet){ 0 };
	subject->managed = NULL;
	if (!replace_image(subject->image, next->image))
		return rs_fail_memory(err);
	if (!same_modules || (subject->modules && !rs_modules_follow(subject->modules))) {
		rs_subject_close(subject);
		subject->image->consulted.count = 0;
	}
	analysis->capture = next->summary;
	analysis->capture.name = subject->image->name; /* its other texts are constants */
	analysis->some_threads = next->some_threads;
	analysis->source.ended = false;
	analysis->stacks.count = 0;
	return RS_OK;
}
