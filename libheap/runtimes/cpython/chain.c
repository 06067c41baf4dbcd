/* One call of _PyEval_EvalFrameDefault runs a "run" of frames: just one in 3.10. It keeps a cframe
 * on the native stack until 3.12, and from 3.12 an entry frame, which is the run's outermost. */
#include "libheap/runtimes/cpython/chain.h"

enum {
	LARGEST_THREAD_STATE = 512, /* of those that have cframes */
	MOST_WORDS_READ = 1 << 22,
	OWNED_BY_LOOP = 3, /* or more, for an entry frame */
	STATE_RETURNED = 1 /* of 3.10; or more, if it has raised */
};

struct walk {
	const struct rs_py *py;
	const struct rs_py_layout *layout;
	struct rs_py_chain *chain;
};

static uint64_t word(const struct walk *walk, uint64_t address)
{
	return walk->chain->words_read++ < MOST_WORDS_READ ? rs_py_bits(walk->py, address) : 0;
}

/* The outermost cframe lies in the thread state, and in 3.10 its link is not even set. */
static bool is_on_stack(uint64_t cframe, uint64_t thread_state)
{
	return cframe != 0 && cframe - thread_state >= LARGEST_THREAD_STATE;
}

static bool push(const struct walk *walk, uint64_t frame, uint64_t anchor)
{
	walk->chain->failed |= !rs_array_push(walk->chain, (struct rs_py_running){ frame, anchor });
	return !walk->chain->failed;
}

/* Frames and cframes are paired from the inside, since a greenlet has one more cframe outside. */
static void read_pairs(const struct walk *walk, uint64_t thread_state)
{
	const struct rs_py_layout *layout = walk->layout;
	struct rs_py_chain *chain = walk->chain;
	RS_AUTO_FREE struct {
		RS_ARRAY_OF(uint64_t);
	} cframes = { 0 };

	for (uint64_t at = word(walk, thread_state + layout->thread_cframe);
	     is_on_stack(at, thread_state) && !walk->chain->failed;
	     at = word(walk, at + layout->cframe_previous))
		walk->chain->failed |= !rs_array_push(&cframes, at);
	for (uint64_t at = word(walk, thread_state + layout->thread_frame);
	     at && cframes.count > 0 && push(walk, at, 0);)
		at = word(walk, at + layout->frame_previous);
	/* A frame that has ended gives up its cframe first. */
	if (chain->count > cframes.count &&
	    (int8_t)word(walk, chain->at[0].frame + layout->frame_state) >= STATE_RETURNED)
		memmove(chain->at, chain->at + 1, --chain->count * sizeof *chain->at);
	for (size_t i = 0; i < chain->count; i++)
		chain->at[i].anchor = cframes.at[rs_min(i, cframes.count - 1)];
}

/* Appends the run that ends in `frame`, and gives its entry frame; or 0 if it has none. */
static uint64_t read_run(const struct walk *walk, uint64_t frame)
{
	const struct rs_py_layout *layout = walk->layout;

	for (; frame; frame = word(walk, frame + layout->frame_previous)) {
		if ((uint8_t)word(walk, frame + layout->frame_owner) >= OWNED_BY_LOOP)
			return frame;
		if (!push(walk, frame, 0))
			return 0;
		if (layout->frame_is_entry != RS_PY_ABSENT &&
		    (uint8_t)word(walk, frame + layout->frame_is_entry))
			return frame;
	}
	return 0;
}

static void anchor_run(const struct walk *walk, size_t first, uint64_t anchor)
{
	if (anchor == 0)
		walk->chain->count = first;
	for (size_t i = first; i < walk->chain->count; i++)
		walk->chain->at[i].anchor = anchor;
}

/* A cframe is linked in before it is filled, so a run counts only if it joins the next one. */
static void read_cframes(const struct walk *walk, uint64_t thread_state)
{
	const struct rs_py_layout *layout = walk->layout;

	for (uint64_t cframe = word(walk, thread_state + layout->thread_cframe), outer;
	     is_on_stack(cframe, thread_state); cframe = outer) {
		size_t first = walk->chain->count;
		uint64_t entry = read_run(walk, word(walk, cframe + layout->cframe_frame));

		outer = word(walk, cframe + layout->cframe_previous);
		bool joins = entry && word(walk, entry + layout->frame_previous) ==
					      word(walk, outer + layout->cframe_frame);

		anchor_run(walk, first, joins ? cframe : 0);
	}
}

static void read_entry_frames(const struct walk *walk, uint64_t thread_state)
{
	for (uint64_t frame = word(walk, thread_state + walk->layout->thread_frame); frame;) {
		size_t first = walk->chain->count;
		uint64_t entry = read_run(walk, frame);

		anchor_run(walk, first, entry);
		frame = entry ? word(walk, entry + walk->layout->frame_previous) : 0;
	}
}

void rs_py_chain_read(const struct rs_py *py, uint64_t thread_state, struct rs_py_chain *chain)
{
	const struct rs_py_layout *layout = &py->layout;
	const struct walk walk = { py, layout, chain };

	chain->count = 0;
	if (layout->frame_owner == RS_PY_ABSENT)
		read_pairs(&walk, thread_state);
	else if (layout->thread_cframe != RS_PY_ABSENT)
		read_cframes(&walk, thread_state);
	else
		read_entry_frames(&walk, thread_state);
}

/* A thread state has what pthread_self() gave, which is the thread pointer. */
bool rs_py_map_tids(const struct rs_threads *threads, struct rs_map *tids)
{
	for (size_t i = 0; i < threads->count; i++) {
		uint64_t id = rs_thread_pointer(&threads->at[i].context);

		if (id != 0 && !rs_map_find(tids, &id, sizeof id) &&
		    !rs_map_add(tids, &id, sizeof id, &threads->at[i].tid, sizeof(pid_t)))
			return false;
	}
	return true;
}

pid_t rs_py_tid_of(const struct rs_py *py, const struct rs_map *tids, uint64_t thread_state)
{
	uint64_t id = rs_py_word(py, thread_state + py->layout.thread_id);
	const pid_t *tid = rs_map_find(tids, &id, sizeof id);

	return tid ? *tid : 0;
}
