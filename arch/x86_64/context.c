#include "arch/x86_64/context.h"

#include <cpuid.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"

enum component {
	X87 = 0,
	SSE = 1,
	YMM_HIGH = 2,
	OPMASK = 5,
	ZMM_HIGH = 6,
	ZMM_16_TO_31 = 7
};

enum {
	HEADER_SIZE = 64,
	ENABLED_AT = 464, /* where ptrace and core files put XCR0 */
	XSAVE_LEAF = 0xd,
	X87_INITIAL_CONTROL = 0x37f
};

void rs_vector_layout_of_cpu(struct rs_vector_layout *layout)
{
	static const enum component wanted[] = { YMM_HIGH, OPMASK, ZMM_HIGH, ZMM_16_TO_31 };
	uint32_t size, offset, features, unused, enabled;

	*layout = (struct rs_vector_layout){ .useful_size = RS_VECTORS_LEAST };
	__cpuid(1, size, offset, features, unused);
	if (!(features & bit_OSXSAVE))
		return;
	__asm__ volatile("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
	layout->useful_size += HEADER_SIZE;
	for (size_t i = 0; i < RS_COUNT(wanted); i++) {
		if (!(enabled >> wanted[i] & 1))
			continue;
		__cpuid_count(XSAVE_LEAF, wanted[i], size, offset, features, unused);
		layout->offset[wanted[i]] = offset;
		layout->size[wanted[i]] = size;
		layout->useful_size = (uint32_t)rs_max(layout->useful_size, offset + size);
	}
}

struct rs_context rs_context_of_call(const uint64_t words[9])
{
	return (struct rs_context){ .groups = RS_GROUP_CONTROL | RS_GROUP_INTEGER,
				    .partial = 1,
				    .general = { .orig_rax = words[0],
						 .rdi = words[1],
						 .rsi = words[2],
						 .rdx = words[3],
						 .r10 = words[4],
						 .r8 = words[5],
						 .r9 = words[6],
						 .rsp = words[7],
						 .rip = words[8] } };
}

struct rs_context rs_context_of_own(const uint64_t words[RS_OWN_WORDS])
{
	return (struct rs_context){ .groups = RS_GROUPS_GENERAL,
				    .general = { .rip = words[0],
						 .rsp = words[1],
						 .rbx = words[2],
						 .rbp = words[3],
						 .r12 = words[4],
						 .r13 = words[5],
						 .r14 = words[6],
						 .r15 = words[7],
						 .fs_base = words[8],
						 .orig_rax = UINT64_MAX } };
}

struct listing {
	const struct rs_context *context;
	const struct rs_vector_layout *layout;
	uint32_t groups;
	struct rs_register *out;
	size_t count;
};

/* `number` is appended to the name unless it is negative. */
static struct rs_register *add(struct listing *list, const char *name, int number, uint32_t group,
			       uint32_t bits)
{
	struct rs_register *reg = &list->out[list->count++];

	*reg = (struct rs_register){ .group = group, .bits = bits };
	char *end = stpcpy(reg->name, name);

	if (number >= 10)
		*end++ = (char)('0' + number / 10);
	if (number >= 0)
		*end = (char)('0' + number % 10);
	return reg;
}

#define GENERAL(name, group, in_proc)                                                     \
	{                                                                                 \
#name, offsetof(struct user_regs_struct, name), RS_GROUP_##group, in_proc \
	}

static void list_general(struct listing *list)
{
	static const struct {
		char name[sizeof list->out->name];
		size_t offset;
		uint32_t group;
		bool in_proc; /* known of a thread that did not stop */
	} general[] = {
		GENERAL(rip, CONTROL, true),      GENERAL(rsp, CONTROL, true),
		GENERAL(eflags, CONTROL, false),  GENERAL(cs, CONTROL, false),
		GENERAL(ss, CONTROL, false),      GENERAL(rax, INTEGER, false),
		GENERAL(rbx, INTEGER, false),     GENERAL(rcx, INTEGER, false),
		GENERAL(rdx, INTEGER, true),      GENERAL(rsi, INTEGER, true),
		GENERAL(rdi, INTEGER, true),      GENERAL(rbp, INTEGER, false),
		GENERAL(r8, INTEGER, true),       GENERAL(r9, INTEGER, true),
		GENERAL(r10, INTEGER, true),      GENERAL(r11, INTEGER, false),
		GENERAL(r12, INTEGER, false),     GENERAL(r13, INTEGER, false),
		GENERAL(r14, INTEGER, false),     GENERAL(r15, INTEGER, false),
		GENERAL(orig_rax, INTEGER, true), GENERAL(ds, SEGMENT, false),
		GENERAL(es, SEGMENT, false),      GENERAL(fs, SEGMENT, false),
		GENERAL(gs, SEGMENT, false),      GENERAL(fs_base, SEGMENT, false),
		GENERAL(gs_base, SEGMENT, false),
	};

	for (size_t i = 0; i < RS_COUNT(general); i++) {
		if (!(list->groups & general[i].group) ||
		    (list->context->partial && !general[i].in_proc))
			continue;
		struct rs_register *reg = &list->out[list->count++];

		/* In pieces of known size, since a hold lists these for every thread. */
		memcpy(reg->name, general[i].name, sizeof reg->name);
		reg->group = general[i].group;
		reg->bits = 64;
		memset(reg->value, 0, sizeof reg->value);
		memcpy(reg->value, (const char *)&list->context->general + general[i].offset, 8);
	}
}

static bool has(const struct listing *list, enum component component, uint32_t least_size)
{
	const struct rs_vector_layout *layout = list->layout;

	return layout->offset[component] != 0 && layout->size[component] >= least_size &&
	       (uint64_t)layout->offset[component] + least_size <= list->context->vectors_size;
}

/* A component that XSTATE_BV leaves out is in its initial state, whatever the area holds. */
static bool in_use(const struct listing *list, enum component component)
{
	return list->context->vectors_size < RS_VECTORS_LEAST + HEADER_SIZE ||
	       (list->context->vectors[RS_VECTORS_LEAST] >> component & 1);
}

static void copy(const struct listing *list, enum component component, size_t offset, void *into,
		 size_t size)
{
	if (in_use(list, component))
		memcpy(into, list->context->vectors + list->layout->offset[component] + offset,
		       size);
}

#define LEGACY(member) offsetof(struct user_fpregs_struct, member)

static void list_x87(struct listing *list)
{
	struct rs_register *control = add(list, "fcw", -1, RS_GROUP_FLOAT, 16);

	control->value[0] = X87_INITIAL_CONTROL;
	copy(list, X87, LEGACY(cwd), control->value, 2);
	copy(list, X87, LEGACY(swd), add(list, "fsw", -1, RS_GROUP_FLOAT, 16)->value, 2);
	copy(list, X87, LEGACY(ftw), add(list, "ftw", -1, RS_GROUP_FLOAT, 16)->value, 1);
	copy(list, X87, LEGACY(fop), add(list, "fop", -1, RS_GROUP_FLOAT, 16)->value, 2);
	copy(list, X87, LEGACY(rip), add(list, "fip", -1, RS_GROUP_FLOAT, 64)->value, 8);
	copy(list, X87, LEGACY(rdp), add(list, "fdp", -1, RS_GROUP_FLOAT, 64)->value, 8);
	memcpy(add(list, "mxcsr", -1, RS_GROUP_FLOAT, 32)->value,
	       list->context->vectors + LEGACY(mxcsr), 4);
	for (int i = 0; i < 8; i++)
		copy(list, X87, LEGACY(st_space) + 16 * (size_t)i,
		     add(list, "st", i, RS_GROUP_FLOAT, 80)->value, 10);
}

static void list_vectors(struct listing *list)
{
	bool zmm = (list->groups & RS_GROUP_AVX512) && has(list, YMM_HIGH, 256) &&
		   has(list, OPMASK, 64) && has(list, ZMM_HIGH, 512) &&
		   has(list, ZMM_16_TO_31, 1024);
	bool ymm = zmm || ((list->groups & RS_GROUP_AVX) && has(list, YMM_HIGH, 256));

	for (int i = 0; i < 16 && (ymm || (list->groups & RS_GROUP_FLOAT)); i++) {
		struct rs_register *reg = zmm   ? add(list, "zmm", i, RS_GROUP_AVX512, 512)
					  : ymm ? add(list, "ymm", i, RS_GROUP_AVX, 256)
						: add(list, "xmm", i, RS_GROUP_FLOAT, 128);

		copy(list, SSE, LEGACY(xmm_space) + 16 * (size_t)i, reg->value, 16);
		if (ymm)
			copy(list, YMM_HIGH, 16 * (size_t)i, &reg->value[2], 16);
		if (zmm)
			copy(list, ZMM_HIGH, 32 * (size_t)i, &reg->value[4], 32);
	}
	for (int i = 0; zmm && i < 16; i++)
		copy(list, ZMM_16_TO_31, 64 * (size_t)i,
		     add(list, "zmm", 16 + i, RS_GROUP_AVX512, 512)->value, 64);
	for (int i = 0; zmm && i < 8; i++)
		copy(list, OPMASK, 8 * (size_t)i, add(list, "k", i, RS_GROUP_AVX512, 64)->value, 8);
}

size_t rs_context_registers(const struct rs_context *context, const struct rs_vector_layout *layout,
			    uint32_t groups, struct rs_register out[RS_REGISTERS_MAX])
{
	struct listing list = { context, layout, groups & context->groups, out, 0 };

	list_general(&list);
	if (context->vectors && context->vectors_size >= RS_VECTORS_LEAST) {
		if (list.groups & RS_GROUP_FLOAT)
			list_x87(&list);
		list_vectors(&list);
	}
	for (int i = 0; (list.groups & RS_GROUP_DEBUG) && i < 8; i++)
		if (RS_DEBUG_REGISTERS >> i & 1)
			add(&list, "dr", i, RS_GROUP_DEBUG, 64)->value[0] = context->debug[i];
	return list.count;
}

static const struct rs_vector_layout intel = {
	.offset = { [YMM_HIGH] = 576, [OPMASK] = 1088, [ZMM_HIGH] = 1152, [ZMM_16_TO_31] = 1664 },
	.size = { [YMM_HIGH] = 256, [OPMASK] = 64, [ZMM_HIGH] = 512, [ZMM_16_TO_31] = 1024 },
};

size_t rs_vectors_make_portable(const struct rs_context *context,
				const struct rs_vector_layout *layout,
				uint8_t area[RS_VECTORS_PORTABLE_SIZE])
{
	const struct listing list = { .context = context, .layout = layout };
	uint8_t enabled = 1 << X87 | 1 << SSE;
	size_t size = RS_VECTORS_LEAST + HEADER_SIZE;

	if (!context->vectors || context->vectors_size < RS_VECTORS_LEAST)
		return 0;
	memset(area, 0, RS_VECTORS_PORTABLE_SIZE);
	memcpy(area, context->vectors, ENABLED_AT);
	if (context->vectors_size < size)
		return RS_VECTORS_LEAST;
	for (enum component component = YMM_HIGH; component <= ZMM_16_TO_31; component++) {
		if (intel.size[component] == 0 || !has(&list, component, intel.size[component]))
			continue;
		copy(&list, component, 0, area + intel.offset[component], intel.size[component]);
		enabled |= (uint8_t)(1 << component);
		size = intel.offset[component] + intel.size[component];
	}
	area[ENABLED_AT] = enabled;
	area[RS_VECTORS_LEAST] = context->vectors[RS_VECTORS_LEAST] & enabled;
	return size;
}

void rs_vector_layout_guess(const uint8_t *area, size_t size, struct rs_vector_layout *layout)
{
	/* AMD leaves no room for MPX, so its area is smaller. */
	uint32_t shift = size < RS_VECTORS_PORTABLE_SIZE ? 256 : 0;

	*layout = (struct rs_vector_layout){ .useful_size = (uint32_t)size };
	for (enum component component = YMM_HIGH;
	     size > RS_VECTORS_LEAST && component <= ZMM_16_TO_31; component++) {
		if (intel.size[component] == 0 || !(area[ENABLED_AT] >> component & 1))
			continue;
		layout->offset[component] =
			intel.offset[component] - (component == YMM_HIGH ? 0 : shift);
		layout->size[component] = intel.size[component];
	}
}

void rs_vector_layout_read(struct rs_cursor in, struct rs_vector_layout *layout)
{
	struct {
		uint32_t component, size, offset, flags;
	} entry;

	*layout = (struct rs_vector_layout){ .useful_size = UINT32_MAX }; /* no guess replaces it */
	while (rs_cursor_copy(&in, &entry, sizeof entry))
		if (entry.component >= YMM_HIGH && entry.component < RS_VECTORS_COMPONENTS) {
			layout->offset[entry.component] = entry.offset;
			layout->size[entry.component] = entry.size;
		}
}
