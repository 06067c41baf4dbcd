#include "libthread/sampler/program.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

enum {
	MOST_INSTRUCTIONS = 512,
	PAGE_BITS = 12,
	/* What the program keeps in registers that last, and in its frame. */
	REGISTERS = BPF_REG_6,
	RECORD = BPF_REG_7,
	BEGAN = BPF_REG_8,
	SIZE = BPF_REG_9,
	FRAME = BPF_REG_10,
	TID_AT = -8,
	WORD_AT = -16
};

enum label {
	WITHOUT_STACK,
	FILL_KEPT,
	FILL,
	FINISH,
	LOST,
	LEAVE,
	COPY_PAGES, /* and one for each further page */
	LABELS = COPY_PAGES + RS_MOST_STACK_PAGES
};

struct program {
	const struct rs_feed *feed;
	const struct rs_probe *probe;
	struct bpf_insn at[MOST_INSTRUCTIONS];
	size_t count;
	size_t labels[LABELS];
};

#define IN_HIT(member) ((int)offsetof(struct rs_hit, member))
#define IN_STACK(member) ((int)(sizeof(struct rs_hit) + offsetof(struct rs_hit_stack, member)))

static const enum rs_call_value size_argument[RS_PROBE_ROLES] = {
	[RS_PROBE_MALLOC] = RS_ARGUMENT_0,         [RS_PROBE_CALLOC] = RS_ARGUMENT_1,
	[RS_PROBE_REALLOC] = RS_ARGUMENT_1,        [RS_PROBE_MEMALIGN] = RS_ARGUMENT_1,
	[RS_PROBE_POSIX_MEMALIGN] = RS_ARGUMENT_2,
};

unsigned rs_program_needs(unsigned role)
{
	if (role >= RS_PROBE_ROLES)
		return 1U << RS_RETURNED;
	return 1U << RS_ARGUMENT_0 | 1U << size_argument[role] |
	       (role == RS_PROBE_FREE ? 0 : RS_ALL_KEPT);
}

static void emit(struct program *program, int code, int to, int from, int offset, int32_t constant)
{
	program->at[program->count++] =
		(struct bpf_insn){ (uint8_t)code, (unsigned)to & 15U, (unsigned)from & 15U,
				   (int16_t)offset, constant };
}

static void compute(struct program *program, int operation, int to, int32_t constant)
{
	emit(program, BPF_ALU64 | operation | BPF_K, to, 0, 0, constant);
}

static void combine(struct program *program, int operation, int to, int from)
{
	emit(program, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

static void point_at(struct program *program, int to, int base, int offset)
{
	combine(program, BPF_MOV, to, base);
	compute(program, BPF_ADD, to, offset);
}

/* `meaning` is 0 for a number, or says what of a map the descriptor in `value` stands for. */
static void set_wide(struct program *program, int to, int meaning, uint64_t value)
{
	emit(program, BPF_LD | BPF_DW, to, meaning, 0, (int32_t)(uint32_t)value);
	emit(program, 0, 0, 0, 0, (int32_t)(uint32_t)(value >> 32));
}

static void load(struct program *program, int to, int base, int offset)
{
	emit(program, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static void load_value(struct program *program, int to, unsigned value)
{
	load(program, to, REGISTERS, program->probe->landing.at[value]);
}

static void store(struct program *program, int base, int offset, int from)
{
	emit(program, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static void store_half(struct program *program, int base, int offset, int from)
{
	emit(program, BPF_STX | BPF_MEM | BPF_W, base, from, offset, 0);
}

static void call(struct program *program, enum bpf_func_id helper)
{
	emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

static void call_on_map(struct program *program, enum bpf_func_id helper, int map)
{
	set_wide(program, BPF_REG_1, BPF_PSEUDO_MAP_FD, (uint32_t)map);
	call(program, helper);
}

/* Until resolve(), a jump's offset is its label. */
static void jump_if(struct program *program, int left, int test, int32_t right, unsigned label)
{
	emit(program, BPF_JMP | test | BPF_K, left, 0, (int)label, right);
}

static void jump(struct program *program, unsigned label)
{
	jump_if(program, 0, BPF_JA, 0, label);
}

static void mark(struct program *program, unsigned label)
{
	program->labels[label] = program->count;
}

static void resolve(struct program *program)
{
	for (size_t i = 0; i < program->count; i++) {
		struct bpf_insn *next = &program->at[i];

		if (BPF_CLASS(next->code) == BPF_JMP && BPF_OP(next->code) != BPF_CALL &&
		    BPF_OP(next->code) != BPF_EXIT)
			next->off = (int16_t)(program->labels[next->off] - i - 1);
	}
}

static void reserve(struct program *program, size_t size, unsigned otherwise)
{
	compute(program, BPF_MOV, BPF_REG_2, (int32_t)size);
	compute(program, BPF_MOV, BPF_REG_3, 0);
	call_on_map(program, BPF_FUNC_ringbuf_reserve, program->feed->ring);
	jump_if(program, BPF_REG_0, BPF_JEQ, 0, otherwise);
	combine(program, BPF_MOV, RECORD, BPF_REG_0);
}

/* From the address in the third register. What cannot be read becomes zeroes. */
static void read_process(struct program *program, int offset, size_t size)
{
	point_at(program, BPF_REG_1, RECORD, offset);
	compute(program, BPF_MOV, BPF_REG_2, (int32_t)size);
	call(program, BPF_FUNC_probe_read_user);
}

static void remember_slot(struct program *program)
{
	load_value(program, BPF_REG_1, RS_ARGUMENT_0);
	store(program, FRAME, WORD_AT, BPF_REG_1);
	point_at(program, BPF_REG_2, FRAME, TID_AT);
	point_at(program, BPF_REG_3, FRAME, WORD_AT);
	compute(program, BPF_MOV, BPF_REG_4, BPF_ANY);
	call_on_map(program, BPF_FUNC_map_update_elem, program->feed->slots);
}

/* Stacks take only half of the ring, so that a late reader loses samples, and no free. */
static void choose_depth(struct program *program)
{
	const struct rs_feed *feed = program->feed;

	set_wide(program, BPF_REG_1, 0, feed->least_size);
	emit(program, BPF_JMP | BPF_JLT | BPF_X, SIZE, BPF_REG_1, WITHOUT_STACK, 0);
	set_wide(program, BPF_REG_1, 0, feed->most_size);
	emit(program, BPF_JMP | BPF_JGT | BPF_X, SIZE, BPF_REG_1, WITHOUT_STACK, 0);
	compute(program, BPF_MOV, BPF_REG_2, BPF_RB_AVAIL_DATA);
	call_on_map(program, BPF_FUNC_ringbuf_query, feed->ring);
	jump_if(program, BPF_REG_0, BPF_JGT, (int32_t)(feed->size / 2), WITHOUT_STACK);

	load(program, BPF_REG_1, REGISTERS, RS_PROBED_SP_AT);
	compute(program, BPF_RSH, BPF_REG_1, PAGE_BITS);
	store(program, FRAME, WORD_AT, BPF_REG_1);
	point_at(program, BPF_REG_2, FRAME, WORD_AT);
	call_on_map(program, BPF_FUNC_map_lookup_elem, feed->depths);
	jump_if(program, BPF_REG_0, BPF_JEQ, 0, COPY_PAGES + RS_MOST_STACK_PAGES - 1);
	load(program, BPF_REG_1, BPF_REG_0, 0);
	for (unsigned pages = 1; pages < RS_MOST_STACK_PAGES; pages++)
		jump_if(program, BPF_REG_1, BPF_JEQ, (int32_t)pages, COPY_PAGES + pages - 1);
}

/* A record's size must be a constant. Page by page, since a large frame may have untouched ones. */
static void copy_stack(struct program *program)
{
	for (unsigned pages = RS_MOST_STACK_PAGES; pages > 0; pages--) {
		mark(program, COPY_PAGES + pages - 1);
		reserve(program, (size_t)IN_STACK(pages) + pages * RS_PAGE, WITHOUT_STACK);
		for (int offset = 0; offset < (int)(pages * RS_PAGE); offset += (int)RS_PAGE) {
			load(program, BPF_REG_3, REGISTERS, RS_PROBED_SP_AT);
			compute(program, BPF_AND, BPF_REG_3, -(int32_t)RS_PAGE);
			compute(program, BPF_ADD, BPF_REG_3, offset);
			read_process(program, IN_STACK(pages) + offset, RS_PAGE);
		}
		jump(program, FILL_KEPT);
	}
	mark(program, FILL_KEPT);
	for (unsigned i = 0; i < RS_KEPT_COUNT; i++) {
		load_value(program, BPF_REG_1, RS_FIRST_KEPT + i);
		store(program, RECORD, IN_STACK(kept) + (int)(i * RS_WORD), BPF_REG_1);
	}
	jump(program, FILL);
}

static void copy_value(struct program *program, int offset, unsigned value)
{
	load_value(program, BPF_REG_1, value);
	store(program, RECORD, offset, BPF_REG_1);
}

static void fetch_stored_result(struct program *program)
{
	point_at(program, BPF_REG_2, FRAME, TID_AT);
	call_on_map(program, BPF_FUNC_map_lookup_elem, program->feed->slots);
	jump_if(program, BPF_REG_0, BPF_JEQ, 0, FINISH);
	load(program, BPF_REG_3, BPF_REG_0, 0);
	store(program, RECORD, IN_HIT(slot), BPF_REG_3);
	load_value(program, BPF_REG_1, RS_RETURNED);
	compute(program, BPF_LSH, BPF_REG_1, 32); /* it is an int */
	jump_if(program, BPF_REG_1, BPF_JNE, 0, FINISH);
	read_process(program, IN_HIT(block), RS_WORD);
}

static void fill_hit(struct program *program, size_t index)
{
	const struct rs_probe *probe = program->probe;

	compute(program, BPF_MOV, BPF_REG_1, 0);
	store(program, RECORD, IN_HIT(caller), BPF_REG_1);
	store(program, RECORD, IN_HIT(block), BPF_REG_1);
	store(program, RECORD, IN_HIT(slot), BPF_REG_1);
	compute(program, BPF_MOV, BPF_REG_1, (int32_t)index);
	store(program, RECORD, IN_HIT(probe), BPF_REG_1);
	store(program, RECORD, IN_HIT(time_ns), BEGAN);
	store(program, RECORD, IN_HIT(size), SIZE);
	emit(program, BPF_LDX | BPF_MEM | BPF_W, BPF_REG_1, FRAME, TID_AT, 0);
	store_half(program, RECORD, IN_HIT(tid), BPF_REG_1);
	load(program, BPF_REG_3, REGISTERS, RS_PROBED_SP_AT);
	store(program, RECORD, IN_HIT(sp), BPF_REG_3);
	if (rs_probe_allocates(probe))
		read_process(program, IN_HIT(caller), RS_WORD);
	if (rs_probe_frees(probe))
		copy_value(program, IN_HIT(block), RS_ARGUMENT_0);
	else if (probe->role == RS_PROBE_POSIX_MEMALIGN)
		copy_value(program, IN_HIT(slot), RS_ARGUMENT_0);
	else if (probe->role == RS_PROBE_RESULT)
		copy_value(program, IN_HIT(block), RS_RETURNED);
	else if (probe->role == RS_PROBE_STORED_RESULT)
		fetch_stored_result(program);
}

static void begin(struct program *program)
{
	const struct rs_probe *probe = program->probe;

	combine(program, BPF_MOV, REGISTERS, BPF_REG_1);
	call(program, BPF_FUNC_ktime_get_ns);
	combine(program, BPF_MOV, BEGAN, BPF_REG_0);
	call(program, BPF_FUNC_get_current_pid_tgid);
	store_half(program, FRAME, TID_AT, BPF_REG_0);
	compute(program, BPF_MOV, SIZE, 0);
	if (!rs_probe_allocates(probe))
		return;
	load_value(program, SIZE, size_argument[probe->role]);
	if (probe->role == RS_PROBE_CALLOC) {
		load_value(program, BPF_REG_1, RS_ARGUMENT_0);
		combine(program, BPF_MUL, SIZE, BPF_REG_1);
	}
	if (probe->role == RS_PROBE_POSIX_MEMALIGN)
		remember_slot(program);
	choose_depth(program);
	copy_stack(program);
}

static void finish(struct program *program)
{
	call(program, BPF_FUNC_ktime_get_ns);
	combine(program, BPF_SUB, BPF_REG_0, BEGAN);
	store_half(program, RECORD, IN_HIT(took_ns), BPF_REG_0);
	combine(program, BPF_MOV, BPF_REG_1, RECORD);
	compute(program, BPF_MOV, BPF_REG_2, BPF_RB_NO_WAKEUP);
	call(program, BPF_FUNC_ringbuf_submit);
	jump(program, LEAVE);

	mark(program, LOST);
	set_wide(program, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, (uint32_t)program->feed->losses);
	compute(program, BPF_MOV, BPF_REG_2, 1);
	emit(program, BPF_STX | BPF_XADD | BPF_DW, BPF_REG_1, BPF_REG_2, 0, 0);

	mark(program, LEAVE);
	compute(program, BPF_MOV, BPF_REG_0, 0); /* perf has nothing to add */
	emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

int rs_program_load(const struct rs_feed *feed, const struct rs_probe *probe, size_t index)
{
	struct program program = { .feed = feed, .probe = probe };
	union bpf_attr request;

	begin(&program);
	mark(&program, WITHOUT_STACK);
	reserve(&program, sizeof(struct rs_hit), LOST);
	mark(&program, FILL);
	fill_hit(&program, index);
	mark(&program, FINISH);
	finish(&program);
	resolve(&program);

	memset(&request, 0, sizeof request);
	request.prog_type = BPF_PROG_TYPE_KPROBE;
	request.insns = (uintptr_t)program.at;
	request.insn_cnt = (uint32_t)program.count;
	request.license = (uintptr_t) "Dual MIT/GPL"; /* no other program may read a process */
	strcpy(request.prog_name, "rootscan");
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}
