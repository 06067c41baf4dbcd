#include "libclr/frames.h"

#include "libclr/assemblies.h"
#include "libclr/names.h"
#include "libclr/unwind.h"

static bool step(struct rs_managed_code *self, struct rs_activation *frame)
{
	struct rs_clr *clr = ((struct rs_clr_frames *)self)->clr;
	struct rs_clr_code code;

	return rs_clr_find_code(clr, frame->pc, &code) ? rs_clr_unwind(clr, &code, frame)
						       : rs_clr_leave_stub(clr, frame);
}

static bool name_code(struct rs_managed_code *self, uint64_t address, struct rs_managed_name *name)
{
	struct rs_clr *clr = ((struct rs_clr_frames *)self)->clr;
	struct rs_clr_code code;

	if (!rs_clr_find_code(clr, address, &code))
		return false;
	const struct rs_clr_assembly *assembly =
		code.module ? rs_clr_assembly(clr, code.module) : NULL;

	*name = (struct rs_managed_name){ rs_clr_method_name(clr, code.method), code.start,
					  assembly ? assembly->path : "",
					  assembly ? assembly->range.start : 0 };
	return true;
}

struct rs_clr_frames rs_clr_frames_of(struct rs_clr *clr)
{
	return (struct rs_clr_frames){ { step, name_code }, clr };
}
