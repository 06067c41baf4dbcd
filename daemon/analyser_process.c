#include "daemon/analyser_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/sandbox.h"
#include "libthread/fork.h"

/* The target is more urgent than our report on it, unless it is waiting for that. */
enum {
	NICENESS = 5
};

/* With the daemon's stderr, an analyser could forge lines of the log. A sanitizer reports there. */
#ifdef __SANITIZE_ADDRESS__
#define FIRST_CLOSED (STDERR_FILENO + 1)
#else
#define FIRST_CLOSED 0
#endif

static bool keep(struct rs_ranges *kept, int fd)
{
	return rs_ranges_add(kept, (struct rs_range){ (uint64_t)fd, (uint64_t)fd + 1 });
}

/* The tracer's other descriptors would let us read the live target. */
static int keep_only_own_descriptors(const struct rs_handover *handover, int bell,
				     struct rs_error *err)
{
	const struct rs_mapped_files *files = &handover->image->files;
	RS_CLEANUP(rs_ranges_free) struct rs_ranges kept = { 0 };
	RS_CLEANUP(rs_ranges_free) struct rs_ranges others = { 0 };
	bool listed = keep(&kept, handover->link->fd) && keep(&kept, handover->client->fd) &&
		      keep(&kept, bell) &&
		      (handover->child_memory < 0 || keep(&kept, handover->child_memory));

	for (size_t i = 0; listed && i < files->count; i++)
		listed = keep(&kept, files->at[i].fd);
	rs_ranges_normalise(&kept);
	if (!listed ||
	    !rs_ranges_add_outside(&others, (struct rs_range){ FIRST_CLOSED, INT32_MAX }, &kept))
		return rs_fail_memory(err);
	for (size_t i = 0; i < others.count; i++)
		if (close_range((unsigned)others.at[i].start, (unsigned)others.at[i].end - 1, 0) <
		    0)
			return rs_fail_os(err, errno,
					  "the analyser cannot close the tracer's descriptors");
	return RS_OK;
}

static int confine(const struct rs_handover *handover, const struct rs_warden *warden,
		   struct rs_error *err)
{
	pid_t tracer = getppid();

	signal(SIGXFSZ, SIG_IGN); /* so that it is an error like a full disk */
	if (keep_only_own_descriptors(handover, warden->bell, err) < 0)
		return err->code;
	if (!handover->held && getpriority(PRIO_PROCESS, 0) < NICENESS)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	if (rs_sandbox_drop_privileges(RS_ANALYSER, 0, err) < 0)
		return err->code;
	/* Only now, since a change of user clears it. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != tracer)
		return rs_fail_os(err, errno, "the analyser cannot follow its tracer");
	if (rs_sandbox_filter_calls(RS_ANALYSER, 0, err) < 0)
		return err->code;
	/* Half a message would spoil the tracer's error. */
	handover->client->while_sending = rs_leash_rest;
	return rs_leash_attach(warden->permit, warden->bell)
		       ? RS_OK
		       : rs_fail_os(err, errno,
				    "the analyser cannot start the timer that bounds its memory");
}

static int run_confined(struct rs_session *session, struct rs_handover handover, int link_fd)
{
	struct rs_channel link;
	struct rs_error err;

	rs_warden_await(&session->warden);
	handover.link = &link;
	if (rs_channel_open(&link, link_fd, &err) < 0)
		return EXIT_FAILURE;
	if (confine(&handover, &session->warden, &err) < 0) {
		rs_channel_send_error(handover.client, &err, &err);
		rs_link_send(&link, RS_LINK_DONE, &(struct rs_link_done){ err.code }, &err);
		return EXIT_FAILURE;
	}
	session->settings->analyser(&handover);
	return EXIT_SUCCESS;
}

int rs_analyser_start(struct rs_session *session, struct rs_handover handover,
		      struct rs_image *image, struct rs_error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return rs_fail_os(err, errno, "cannot make a socket for the analyser");
	RS_AUTO_CLOSE int theirs = ends[1];

	handover.jobs = rs_room_jobs(image->room, handover.jobs);
	if (rs_channel_open(&session->link, ends[0], err) < 0 ||
	    rs_warden_prepare(&session->warden, &session->bound, image, handover.jobs, err) < 0)
		return err->code;
	handover.image = image;
	handover.client = &session->client;
	handover.child_memory = session->child ? session->child->child.memory : -1;
	pid_t child = rs_exit_watch_fork(&session->watch);

	if (child < 0)
		return rs_fail_os(err, errno, "cannot start the analyser");
	if (child == 0)
		_exit(run_confined(session, handover, theirs));
	session->analyser = child;
	if (rs_warden_start(&session->warden, child, image, err) == RS_OK)
		return RS_OK;
	rs_analyser_end(session);
	return err->code;
}

void rs_analyser_summon(struct rs_session *session)
{
	rs_summons_issue(&session->summoned[0], session->analyser);
	rs_summons_issue(&session->summoned[1], getpid());
}

void rs_analyser_disperse(struct rs_session *session)
{
	for (size_t i = 0; i < RS_COUNT(session->summoned); i++)
		rs_summons_lift(&session->summoned[i]);
}

int rs_analyser_end(struct rs_session *session)
{
	int status = 0;

	rs_analyser_disperse(session);
	rs_channel_close(&session->link);
	if (session->analyser > 0) {
		kill(session->analyser, SIGKILL);
		waitpid(session->analyser, &status, 0);
	}
	rs_warden_end(&session->warden);
	session->analyser = 0;
	return status;
}
