#include "libheap/types/locals.h"

#include <stdio.h>

#include "libheap/types/locations.h"
#include "libheap/types/namer.h"
#include "libheap/words.h"

enum {
	MOST_SPLIT_WORDS = 64
};

/* A pointer goes to the first that claims it: by pass, and then from the outermost frame in. */
enum pass {
	PASS_PROGRAM,
	PASS_POINTEES, /* objects on the stack that are known only by a pointer to them */
	PASS_LIBRARY,
	PASS_FRAMES,
	PASSES
};

struct finder {
	struct rs_owners *owners;
	struct rs_types *types;
	struct rs_scopes scopes;
	struct rs_map known; /* by thread and identity, an owner's index */

	const struct rs_thread *thread;
	uint32_t stack; /* the owner of its unclaimed pointers */
	struct {
		struct rs_owned *at;
		size_t count;
	} pointers; /* by slot, so those in registers are first */
	struct rs_frames frames;
	size_t first_guessed; /* of the frames; or their number */

	enum pass pass;
	uint64_t level; /* how many of the program's frames lie outside the one at hand */
	struct rs_frame_state frame;
};

/* Who claims. The owner is made only if it gets a pointer. */
struct claimant {
	const char *before, *after; /* the variable's name, in the owner's */
	struct rs_scoped variable;
	enum rs_tier tier;
};

/* Other threads mostly have copies of what the main one gave them. */
static uint64_t depth_of(const struct finder *finder, const struct rs_scoped *variable)
{
	bool is_main = finder->thread->tid == finder->types->heap->subject->image->pid;

	return (uint64_t)variable->of_library << 62 | (uint64_t)!is_main << 61 |
	       finder->level << 16 | variable->nesting;
}

static uint32_t owner_for(struct finder *finder, const struct claimant *claimant)
{
	const struct rs_scoped *variable = &claimant->variable;
	const uint64_t key[] = { (uint64_t)finder->thread->tid, variable->identity };
	const uint32_t *known = rs_map_find(&finder->known, key, sizeof key);
	uint32_t index = (uint32_t)finder->owners->count;

	if (known)
		return *known;
	struct rs_owner owner = { .tier = claimant->tier,
				  .source = RS_SOURCE_STACK,
				  .tid = finder->thread->tid,
				  .function = strdup(variable->function),
				  .depth = depth_of(finder, variable),
				  .identity = variable->identity,
				  .layout = variable->layout };

	if (asprintf(&owner.name, "%s%s%s", claimant->before, variable->name, claimant->after) < 0)
		owner.name = NULL;
	if (owner.name && owner.function && rs_array_push(finder->owners, owner)) {
		finder->types->failed |=
			!rs_map_add(&finder->known, key, sizeof key, &index, sizeof index);
		return index;
	}
	free(owner.name);
	free(owner.function);
	finder->types->failed = true;
	return finder->stack;
}

static bool slot_precedes(const void *item, uint64_t slot)
{
	return ((const struct rs_owned *)item)->slot < slot;
}

static struct rs_range range_of(struct rs_piece piece)
{
	return (struct rs_range){ piece.address,
				  piece.address + rs_min(piece.size, UINT64_MAX - piece.address) };
}

/* Whether the piece has a pointer that was not claimed before. With no claimant, it stays so. */
static bool claim(struct finder *finder, const struct claimant *claimant, struct rs_piece piece)
{
	struct rs_range range = piece.address ? range_of(piece) : (struct rs_range){ 0, 1 };
	bool any = false;

	for (size_t i = rs_array_bisect(&finder->pointers, slot_precedes, range.start);
	     i < finder->pointers.count && finder->pointers.at[i].slot < range.end; i++) {
		struct rs_owned *owned = &finder->pointers.at[i];

		if (owned->owner != finder->stack ||
		    (!piece.address && owned->value != piece.value))
			continue;
		any = true;
		if (claimant) {
			owned->owner = owner_for(finder, claimant);
			owned->offset = piece.offset + (owned->slot - piece.address);
		}
		if (!piece.address)
			break;
	}
	return any;
}

static struct rs_piece_walk pieces_of(const struct finder *finder, const struct rs_scoped *variable)
{
	return (struct rs_piece_walk){ &finder->frame, variable->location,
				       .size = variable->layout->size };
}

static uint64_t word_of(const struct finder *finder, struct rs_piece piece, uint64_t offset)
{
	return piece.address ? rs_heap_word(finder->types->heap, piece.address + offset)
			     : piece.value;
}

/* Makes a variable a root of types. One that was split up is put together again. If a word of it is
 * missing, it might be a container's length, so the others are then taken one by one. */
static void carry_from(struct finder *finder, const struct rs_scoped *variable)
{
	struct rs_types *types = finder->types;
	uint64_t words[MOST_SPLIT_WORDS];
	uint64_t known = 0; /* a bit for each of those */

	for (struct rs_piece_walk walk = pieces_of(finder, variable); rs_piece_next(&walk);) {
		struct rs_piece piece = walk.piece;

		if (piece.address && piece.size == walk.size) {
			rs_types_add_variable(types, variable->layout, range_of(piece));
			return;
		}
		for (uint64_t at = 0, index = piece.offset / RS_WORD;
		     piece.known && piece.offset % RS_WORD == 0 && piece.address % RS_WORD == 0 &&
		     at + RS_WORD <= piece.size && index < MOST_SPLIT_WORDS;
		     at += RS_WORD, index++) {
			words[index] = word_of(finder, piece, at);
			known |= UINT64_C(1) << index;
		}
	}
	bool whole = (uint64_t)__builtin_popcountll(known) * RS_WORD == variable->layout->size;
	uint64_t address = RS_ASSEMBLED + types->assembled.count * RS_WORD;

	for (size_t i = 0; i < MOST_SPLIT_WORDS; i++) {
		if (!(known >> i & 1))
			continue;
		if (whole)
			types->failed |= !rs_array_push(&types->assembled, words[i]);
		else
			rs_types_add_value(types, variable->layout, i * RS_WORD, words[i]);
	}
	if (whole)
		rs_types_add_variable(types, variable->layout,
				      (struct rs_range){ address, UINT64_MAX });
}

/* Such as main's object, of which only its method's `this` tells. */
static void claim_pointee(struct finder *finder, const struct rs_scoped *variable,
			  struct rs_piece piece)
{
	struct claimant claimant = { "(*", ")", *variable, RS_TIER_LOCAL };
	struct rs_piece whole = { .address = word_of(finder, piece, 0) };

	if (variable->layout->form != RS_FORM_POINTER ||
	    !rs_sources_at(finder->types->sources, whole.address))
		return;
	claimant.variable.layout = rs_layout_pointee(finder->types, variable->layout);
	claimant.variable.identity++;
	if (claimant.variable.layout && claimant.variable.layout->has_pointers) {
		whole.size = claimant.variable.layout->size;
		if (claim(finder, &claimant, whole))
			rs_types_add_variable(finder->types, claimant.variable.layout,
					      range_of(whole));
	}
}

/* False if none of its pieces can be found. */
static bool claim_variable(struct finder *finder, const struct rs_scoped *variable)
{
	const struct claimant claimant = { "", "", *variable, RS_TIER_LOCAL };
	bool found = false;
	bool owns = false;

	for (struct rs_piece_walk walk = pieces_of(finder, variable); rs_piece_next(&walk);) {
		if (walk.piece.size < RS_WORD || !walk.piece.known)
			continue;
		found = true;
		if (finder->pass == (variable->of_library ? PASS_LIBRARY : PASS_PROGRAM))
			owns |= claim(finder, &claimant, walk.piece);
		else if (finder->pass == PASS_POINTEES && !variable->of_library)
			claim_pointee(finder, variable, walk.piece);
	}
	if (owns)
		carry_from(finder, variable);
	return found;
}

/* A frame that passes its caller's register on, and saves it nowhere, has no use for it. So going
 * inwards, the first frame to have a value is the one that put it there. */
static bool claim_frame(struct finder *finder, const struct claimant *claimant, size_t index)
{
	const struct rs_frame *frame = &finder->frames.at[index];
	const struct rs_saved *registers = finder->frame.registers;
	uint64_t low = frame->interrupted ? rs_hot_end(frame->sp) : frame->sp;
	bool any = false;

	for (size_t i = 0; i < RS_INTEGERS; i++)
		if (registers[i].known)
			any |= claim(finder, claimant,
				     (struct rs_piece){ .size = RS_WORD,
							.address = registers[i].saved_at,
							.value = registers[i].value });
	/* Nothing tells which of the frames that a guess passed over has a slot. */
	if (finder->frame.cfa > low && !frame[1].guessed && !frame[1].interrupted)
		any |= claim(finder, claimant,
			     (struct rs_piece){ .size = finder->frame.cfa - low, .address = low });
	return any;
}

/* Without parameters, a return type, or the suffix of a compiler's clone. */
static void shorten(const char *symbol, char *name, size_t size)
{
	static const char anonymous[] = "(anonymous namespace)::";
	size_t length = 0;
	int nesting = 0;

	for (const char *at = symbol; *at && length + 1 < size; at++) {
		if (RS_BEGINS(at, anonymous))
			at += sizeof anonymous - 2;
		else if (*at == '<' || (*at == '>' && nesting > 0))
			nesting += *at == '<' ? 1 : -1;
		else if (nesting == 0 && (*at == '(' || *at == '.'))
			break;
		else if (nesting == 0 && *at == ' ')
			length = 0;
		else if (nesting == 0)
			name[length++] = *at;
	}
	snprintf(name + length, size - length, "%s", length ? "" : symbol);
}

/* `lost` is the frame's only variable that has no place, or NULL. */
static void claim_rest(struct finder *finder, size_t index, const struct rs_scoped *lost)
{
	struct rs_symbol symbol;
	char name[256];

	if (!claim_frame(finder, NULL, index) ||
	    !rs_modules_symbol(finder->types->heap->subject->modules,
			       rs_frame_site(&finder->frames.at[index]), &symbol))
		return;
	shorten(symbol.name, name, sizeof name);
	struct claimant claimant = {
		"a local of ",
		"",
		{ .name = name, .function = name, .identity = (uintptr_t)symbol.name << 2 },
		RS_TIER_THREAD
	};

	if (lost) {
		claimant = (struct claimant){ "", "?", *lost, RS_TIER_THREAD };
		claimant.variable.identity += 2;
	}
	claim_frame(finder, &claimant, index);
}

static void enter_frame(struct finder *finder, size_t index, struct rs_expression frame_base)
{
	const struct rs_context *context = &finder->thread->context;
	const struct rs_frame *frame = &finder->frames.at[index];
	struct rs_frame_state *state = &finder->frame;

	*state = (struct rs_frame_state){ .heap = finder->types->heap,
					  .cfa = index + 1 < finder->frames.count ? frame[1].sp : 0,
					  .frame_base = frame_base };
	for (unsigned i = 0; i < RS_INTEGERS; i++) {
		struct rs_saved *saved = &state->registers[rs_integers[i].dwarf];
		int kept = rs_saved_index(i);

		if (i == RS_STACK_REGISTER)
			*saved = (struct rs_saved){ true, frame->sp, 0 };
		else if (kept >= 0 && frame->saved_at[kept] != 0)
			*saved =
				(struct rs_saved){ true,
						   rs_heap_word(state->heap, frame->saved_at[kept]),
						   frame->saved_at[kept] };
		else if (!context->partial &&
			 (index == 0 || (kept >= 0 && index < finder->first_guessed)))
			*saved = (struct rs_saved){ true, rs_integer_value(context, i), 0 };
	}
}

static void visit_frame(struct finder *finder, size_t index, const struct rs_module *module)
{
	const struct rs_scope *scope =
		rs_scopes_at(&finder->scopes, module, rs_frame_site(&finder->frames.at[index]));
	const struct rs_scoped *lost = NULL;
	size_t lost_count = 0;

	enter_frame(finder, index, scope->frame_base);
	for (size_t i = 0; i < scope->count; i++) {
		const struct rs_scoped *variable = &scope->at[i];

		if (!claim_variable(finder, variable) && !variable->of_library &&
		    variable->layout->has_pointers && !variable->is_parameter) {
			lost = variable;
			lost_count++;
		}
	}
	if (finder->pass == PASS_FRAMES)
		claim_rest(finder, index, lost_count == 1 ? lost : NULL);
}

static int compare_slots(const void *left, const void *right)
{
	const struct rs_owned *a = left;
	const struct rs_owned *b = right;

	return a->slot != b->slot ? rs_compare(a->slot, b->slot) : rs_compare(a->value, b->value);
}

static int unwind(struct finder *finder, struct rs_error *err)
{
	const struct rs_frames *frames = &finder->frames;

	if (rs_subject_unwind(finder->types->heap->subject, finder->thread, &finder->frames, err) <
	    0)
		return err->code;
	for (finder->first_guessed = 0;
	     finder->first_guessed < frames->count && !frames->at[finder->first_guessed].guessed;)
		finder->first_guessed++;
	return RS_OK;
}

static int visit_thread(struct finder *finder, struct rs_error *err)
{
	struct rs_subject *subject = finder->types->heap->subject;
	const struct rs_owner *stack = &finder->owners->at[finder->stack];
	const struct rs_frames *frames = &finder->frames;

	finder->pointers.at = &finder->owners->owned.at[stack->first];
	finder->pointers.count = stack->count;
	rs_array_sort(&finder->pointers, compare_slots);
	if (unwind(finder, err) < 0)
		return err->code;
	for (finder->pass = PASS_PROGRAM; finder->pass < PASSES; finder->pass++) {
		finder->level = 0;
		for (size_t i = frames->count; i-- > 0;) {
			const struct rs_module *module =
				rs_modules_find(subject->modules, rs_frame_site(&frames->at[i]));

			/* The C library's frames have nothing but the program's copies. */
			if (!module || rs_module_is_libc(module))
				continue;
			visit_frame(finder, i, module);
			finder->level++;
		}
	}
	return RS_OK;
}

int rs_locals_find(struct rs_owners *owners, struct rs_types *types, struct rs_error *err)
{
	const struct rs_thread *thread = types->heap->subject->image->threads.at;
	struct finder finder = { .owners = owners, .types = types, .scopes = { .types = types } };
	size_t count = owners->count;
	int status = RS_OK;

	for (; status == RS_OK && finder.stack < count; finder.stack++) {
		const struct rs_owner *owner = &owners->at[finder.stack];

		if (owner->source != RS_SOURCE_STACK || owner->count == 0)
			continue;
		while (thread->tid != owner->tid) /* they are in the same order */
			thread++;
		finder.thread = thread;
		status = visit_thread(&finder, err);
	}
	rs_scopes_free(&finder.scopes);
	rs_map_free(&finder.known);
	rs_array_free(&finder.frames);
	return status == RS_OK && (types->failed || !rs_owners_settle(owners)) ? rs_fail_memory(err)
									       : status;
}

/* An inlined function's variable may be a part of its caller's, so the outermost counts. */
static bool find_in_frame(struct finder *finder, size_t index, uint64_t address,
			  struct rs_local *local)
{
	uint64_t site = rs_frame_site(&finder->frames.at[index]);
	const struct rs_module *module =
		rs_modules_find(finder->types->heap->subject->modules, site);

	if (!module)
		return false;
	const struct rs_scope *scope = rs_scopes_at(&finder->scopes, module, site);

	enter_frame(finder, index, scope->frame_base);
	for (size_t i = 0; i < scope->count; i++) {
		struct rs_piece_walk walk = pieces_of(finder, &scope->at[i]);

		if (rs_piece_next(&walk) && walk.piece.known && walk.piece.address &&
		    walk.piece.size == walk.size && rs_range_holds(range_of(walk.piece), address)) {
			*local = (struct rs_local){ scope->at[i], range_of(walk.piece),
						    finder->thread->tid };
			return true;
		}
	}
	return false;
}

int rs_local_at(struct rs_local *local, struct rs_types *types, uint64_t address,
		struct rs_error *err)
{
	const struct rs_source *source = rs_sources_at(types->sources, address);
	struct finder finder = { .types = types, .scopes = { types, .with_numbers = true } };

	*local = (struct rs_local){ 0 };
	if (source && source->kind == RS_SOURCE_STACK)
		finder.thread = rs_image_thread(types->heap->subject->image, source->tid);
	int status = finder.thread ? unwind(&finder, err) : RS_OK;

	for (size_t i = finder.frames.count; status == RS_OK && i-- > 0;)
		if (find_in_frame(&finder, i, address, local))
			break;
	rs_scopes_free(&finder.scopes);
	rs_array_free(&finder.frames);
	return status;
}

static bool own_copies(struct rs_owners *owners, const struct rs_types *types, pid_t tid,
		       uint64_t value)
{
	const struct rs_sources *sources = types->sources;
	struct rs_owned owned = { .value = value };
	bool done = rs_array_push(&owners->owned, owned); /* for a register */

	for (size_t i = 0; i < sources->list.count; i++) {
		if (sources->list.at[i].kind != RS_SOURCE_STACK || sources->list.at[i].tid != tid)
			continue;
		for (struct rs_word_walk walk =
			     rs_word_walk_over(types->heap, sources->list.at[i].range);
		     rs_word_walk_next(&walk);) {
			owned.slot = walk.address;
			done &= walk.word != value || rs_array_push(&owners->owned, owned);
		}
	}
	owners->at->count = owners->owned.count;
	return done;
}

char *rs_local_holding(struct rs_types *types, const struct rs_thread *thread, uint64_t value)
{
	RS_CLEANUP(rs_owners_free) struct rs_owners owners = { 0 };
	struct rs_owner stack = { RS_TIER_THREAD, RS_SOURCE_STACK, thread->tid,
				  .depth = UINT64_MAX };
	struct rs_error err;
	char member[256] = "";
	char *name;

	if (!rs_array_push(&owners, stack) || !own_copies(&owners, types, thread->tid, value) ||
	    rs_locals_find(&owners, types, &err) < 0)
		return NULL;
	if (owners.at->tier == RS_TIER_LOCAL)
		rs_layout_member(owners.at->layout, false, owners.owned.at->offset, member,
				 sizeof member);
	member[strcspn(member, "[")] = '\0';
	int length = owners.at->name ? asprintf(&name, "%s%s%s", owners.at->name,
						*member ? "." : "", member)
				     : asprintf(&name, "stack of %s", thread->name);

	return length < 0 ? NULL : name;
}
