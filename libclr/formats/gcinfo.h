/* CoreCLR's GC info, version 4, for x86-64: which registers and stack slots of a method hold
 * references at which code offset. One table covers a method and its funclets; offsets count from
 * the method's first byte, and cold code follows on from hot code. */
#pragma once

#include "base/array.h"
#include "libclr/formats/input.h"

enum {
	RS_GCINFO_VERSION = 4,
	RS_GCINFO_MOST_SLOTS = 1 << 16,
	RS_GCINFO_MOST_RANGES = 1 << 18,
	RS_GCINFO_MOST_CODE = 1 << 24, /* bytes */
};

/* The values are the encoding's. */
enum rs_gcinfo_flag {
	RS_GCINFO_VARARG = 0x1,
	RS_GCINFO_GS_COOKIE = 0x4,
	RS_GCINFO_CONTEXT_MASK = 0x30, /* what kind of generics context, if any: */
	RS_GCINFO_CONTEXT_TYPE = 0x10,
	RS_GCINFO_CONTEXT_METHOD = 0x20,
	RS_GCINFO_CONTEXT_THIS = 0x30,
	RS_GCINFO_FRAME_REGISTER = 0x40,
	RS_GCINFO_REPORT_ONLY_LEAF = 0x80, /* a frame whose funclet has reported reports nothing */
	RS_GCINFO_EDIT_AND_CONTINUE = 0x100,
	RS_GCINFO_REVERSE_PINVOKE = 0x200, /* called from native code */
};

/* Bits of the encoding. */
struct rs_gc_span {
	uint32_t first, count;
};

/* The numbers that describe a table, in the order of the encoding. */
enum rs_gc_field_kind {
	RS_GC_FIELD_FLAGS,
	RS_GC_FIELD_CODE_LENGTH,
	RS_GC_FIELD_PROLOG_SIZE,
	RS_GC_FIELD_EPILOG_SIZE,
	RS_GC_FIELD_GS_COOKIE,
	RS_GC_FIELD_GENERICS_CONTEXT,
	RS_GC_FIELD_FRAME_REGISTER,
	RS_GC_FIELD_EDIT_AREA,
	RS_GC_FIELD_REVERSE_PINVOKE,
	RS_GC_FIELD_OUTGOING_AREA,
	RS_GC_FIELD_SAFE_POINTS,
	RS_GC_FIELD_RANGES,
	RS_GC_FIELD_REGISTER_SLOTS,
	RS_GC_FIELD_STACK_SLOTS,
	RS_GC_FIELD_UNTRACKED_SLOTS,
	RS_GC_FIELDS
};

/* Registers have the processor's numbers: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15. */
struct rs_gcinfo {
	struct rs_input input;
	uint64_t address;

	bool slim;      /* the header's short form */
	uint32_t flags; /* enum rs_gcinfo_flag; a field is 0 without its flag */
	uint32_t code_length;
	uint32_t prolog_size;          /* given only with a GS cookie or a generics context */
	uint32_t epilog_size;          /* given only with a GS cookie */
	int32_t gs_cookie;             /* from the caller's SP */
	int32_t generics_context;      /* from the frame register, or from SP without one */
	int32_t reverse_pinvoke_frame; /* likewise */
	uint32_t frame_register;
	uint32_t edit_and_continue_area;
	uint32_t outgoing_area; /* bytes at SP for the arguments of calls */

	uint32_t safe_points;
	uint32_t ranges;               /* interruptible ones */
	uint32_t interruptible_length; /* of all ranges together */
	/* The slot table lists these three kinds in this order. */
	uint32_t register_slots, stack_slots, untracked_slots;

	/* Where the parts begin, in bits. */
	uint64_t safe_points_at, ranges_at, slots_at, liveness_at;

	/* Those of the numbers above that this table has, for a listing. */
	uint32_t field_count;
	struct rs_gc_field {
		enum rs_gc_field_kind kind;
		int32_t value;
		struct rs_gc_span span;
	} fields[RS_GC_FIELDS];
};

/* The first three values are the encoding's. */
enum rs_gc_base {
	RS_GC_CALLER_SP, /* SP before the call pushed its return address */
	RS_GC_SP,
	RS_GC_FRAME_REGISTER,
	RS_GC_IN_REGISTER,
};

struct rs_gc_slot {
	uint32_t index; /* in the slot table */
	enum rs_gc_base base;
	int32_t offset; /* from the base, in bytes */
	uint8_t reg;    /* with RS_GC_IN_REGISTER */
	bool interior;  /* may point into an object, or outside the managed heap */
	bool pinned;
	bool untracked;   /* live in the whole body of the method */
	uint64_t address; /* of a stack slot; set by rs_gcinfo_live only */
	struct rs_gc_span span;
};

struct rs_gc_slots {
	RS_ARRAY_OF(struct rs_gc_slot);
};

/* Reads the header and checks the ranges and the slot table. Allocates nothing, so there is no
 * close. `info` may be kept for further frames of the same method. */
enum rs_decoded rs_gcinfo_open(struct rs_gcinfo *info, struct rs_input input, uint64_t address);

/* These two replace the contents of `slots`, which the caller frees with rs_array_free. */
enum rs_decoded rs_gcinfo_slots(const struct rs_gcinfo *info, struct rs_gc_slots *slots);

enum rs_gc_point {
	RS_GC_UNSAFE,
	RS_GC_SAFE_POINT, /* the return address of a call */
	RS_GC_INTERRUPTIBLE,
};

enum rs_decoded rs_gcinfo_point(const struct rs_gcinfo *info, uint32_t offset,
				enum rs_gc_point *point);

enum rs_gc_option {
	/* The thread was stopped or faulted here. Otherwise the frame is in a call, and scratch
	 * registers and the outgoing area are left out: they are the callee's. */
	RS_GC_ACTIVE = 1 << 0,
	/* The frame will not resume. Only interruptible ranges count; outside them nothing is live,
	 * which is RS_DECODED with no slot. */
	RS_GC_ABORTED = 1 << 1,
	/* For a filter funclet, whose parent reports them. */
	RS_GC_NO_UNTRACKED = 1 << 2,
};

struct rs_gc_frame {
	uint32_t offset;  /* of rip, or of the return address: no adjustment by one */
	uint32_t options; /* enum rs_gc_option */
	uint64_t sp, caller_sp;
	uint64_t frame_register; /* the value of rs_gcinfo.frame_register */
};

/* The live slots, in the order of the slot table. After any result but RS_DECODED there is none.
 * RS_DECODE_CANNOT_TELL: there is no liveness data at this offset, so scan conservatively.
 *
 * Unoptimised code leaves out calls across which no register is live. So a frame that is not
 * active, in a method without interruptible ranges and tracked stack slots, gets its untracked
 * slots at any offset. The caller must know that the call is not one to a helper that keeps
 * scratch registers alive, such as a write barrier. */
enum rs_decoded rs_gcinfo_live(const struct rs_gcinfo *info, const struct rs_gc_frame *frame,
			       struct rs_gc_slots *slots);
