#include "libscan/subject.h"

int rs_subject_open_modules(struct rs_subject *subject, struct rs_error *err)
{
	return subject->modules ? RS_OK : rs_modules_open(subject->image, &subject->modules, err);
}

int rs_subject_open_unwinder(struct rs_subject *subject, struct rs_error *err)
{
	if (rs_subject_open_modules(subject, err) < 0)
		return err->code;
	return subject->unwinder ? RS_OK
				 : rs_unwinder_open(subject->image, subject->modules,
						    &subject->unwinder, err);
}

int rs_subject_unwind(struct rs_subject *subject, const struct rs_thread *thread,
		      struct rs_frames *frames, struct rs_error *err)
{
	if (rs_subject_open_unwinder(subject, err) < 0)
		return err->code;
	return rs_unwind(subject->unwinder, subject->managed, thread, frames, err);
}

void rs_subject_close(struct rs_subject *subject)
{
	rs_unwinder_close(subject->unwinder);
	rs_modules_close(subject->modules);
	rs_ranges_free(&subject->no_fiber_exits);
	subject->unwinder = NULL;
	subject->modules = NULL;
}
