/* rootscan heap */
#include "base/util.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/session.h"
#include "cli/show_heap.h"
#include "cli/show_json.h"

enum {
	DEFAULT_TOP = 8,
	FEWEST_ASKED = 1000 /* short tables still need many paths */
};

struct view {
	const struct settings *settings;
	struct audit audit;
};

static int ask(struct rootscan_client *client, const struct settings *settings, void *view)
{
	const struct rootscan_heap_opts opts = {
		.size = sizeof opts,
		.flags = ROOTSCAN_ASK_PATHS,
		.limit = settings->json ? settings->top : rs_max(settings->top, FEWEST_ASKED),
	};

	(void)view;
	return rootscan_ask_heap(client, &opts);
}

static void take(const struct rootscan_record *record, void *context)
{
	struct view *view = context;

	audit_take(&view->audit, record);
	if (view->settings->json)
		show_json(record, NULL);
}

static enum exit_status conclude(struct rootscan_client *client, void *context)
{
	const struct view *view = context;
	const struct settings *settings = view->settings;

	(void)client;
	if (!settings->json)
		show_heap(&view->audit, settings->top ? settings->top : DEFAULT_TOP,
			  settings->operands.at[0]);
	return EXIT_DONE;
}

static enum exit_status run(const struct settings *settings)
{
	struct view view = { .settings = settings };
	const struct question question = { ask, take, &view, NULL, conclude };
	enum exit_status status = session_run(settings, &question);

	audit_free(&view.audit);
	return status;
}

const struct command heap_command = {
	.name = "heap",
	.operands = "TARGET",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "what fills the heap, and who keeps it alive",
	.description =
		"Explains the resident memory, and ranks the variables, types and blocks that\n"
		"keep the most of the heap alive.\n" TARGET_HELP,
	.option_groups = OPTIONS_HEAP | OPTIONS_CAPTURE | OPTIONS_DAEMON,
	.reads_heap = true,
	.examples =
		(const struct example[]){
			{ "4242", "Why is process 4242 so large?" },
			{ "4242 --top 30", "Longer tables" },
			{ NULL, NULL },
		},
	.run = run,
};
