/* librootscan: the threads, roots and heap of a running process.
 *
 * Connect, capture an image of a process, ask questions of it, and read each answer as records:
 *
 *	struct rootscan_client *client;
 *	const struct rootscan_record *record;
 *	int status = rootscan_connect(NULL, &client);
 *
 *	if (status == 0 && (status = rootscan_capture(client, pid, NULL)) == 0)
 *		status = rootscan_ask_roots(client, NULL);
 *	while (status >= 0 && (status = rootscan_next(client, &record)) > 0)
 *		if (record->type == ROOTSCAN_RECORD_ROOT)
 *			mark(record->root->value);
 *	if (status < 0)
 *		fprintf(stderr, "%s\n", rootscan_error(client));
 *	rootscan_close(client);
 *
 * A function that returns int gives a negative enum rootscan_status on failure. A client belongs
 * to one thread at a time; different clients are independent.
 *
 * Options begin with their size: set it to sizeof the struct. Zero is the default of every other
 * field, and NULL gives all defaults. Later releases only append fields and add constants, so
 * ignore records and flags that you do not know. */
#ifndef ROOTSCAN_H
#define ROOTSCAN_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROOTSCAN_VERSION "0.1.0"
#define ROOTSCAN_SYSTEM_SOCKET "/run/rootscan/socket"
#define ROOTSCAN_MAX_SUPPRESSIONS_SIZE 262144 /* bytes, of the text for one question */
#define ROOTSCAN_MAX_INHERITED 90000          /* addresses, for one question */
#define ROOTSCAN_MAX_JOBS 64
#define ROOTSCAN_API __attribute__((visibility("default")))

enum rootscan_status {
	ROOTSCAN_OK = 0,
	ROOTSCAN_EINVAL = -1, /* a wrong argument, or a call out of order */
	ROOTSCAN_ENOMEM = -2,
	ROOTSCAN_ESYSTEM = -3,    /* a system call failed */
	ROOTSCAN_ENOPROCESS = -4, /* no such process or thread, or it has ended */
	ROOTSCAN_EDENIED = -5,
	ROOTSCAN_EBUSY = -6,        /* something else traces the process */
	ROOTSCAN_EUNSUPPORTED = -7, /* a kernel thread, a 32-bit process, an unknown allocator */
	ROOTSCAN_ELIMIT = -8,       /* a limit on pause, memory, size or number */
	ROOTSCAN_EPROTOCOL = -9,
	ROOTSCAN_EDAEMON = -10,  /* the daemon cannot be reached, or has gone */
	ROOTSCAN_EAGAIN = -11,   /* nothing yet: poll rootscan_fd() */
	ROOTSCAN_EEXPIRED = -12, /* a hold outlasted its lease, and the process ran on */
	ROOTSCAN_EMISSING = -13, /* the image lacks what the question needs */
	ROOTSCAN_ECORRUPT = -14, /* a file or a heap makes no sense */
};

/* Addresses in the target, from `start` up to but not including `end`. */
struct rootscan_range {
	uint64_t start;
	uint64_t end;
};

/* ---- Connections ---- */

struct rootscan_client;

enum rootscan_connect_flag {
	/* Start a private daemon even if the system has one. */
	ROOTSCAN_CONNECT_PRIVATE = 1 << 0,
	/* Never wait for an answer: rootscan_next() gives ROOTSCAN_EAGAIN instead, and the outcome
	 * of rootscan_capture() is an answer like any other. */
	ROOTSCAN_CONNECT_NONBLOCKING = 1 << 1,
	/* Let a private daemon trace the calling process under Yama, so that it can hold itself.
	 * This replaces what the process has set with PR_SET_PTRACER. */
	ROOTSCAN_CONNECT_ALLOW_TRACING = 1 << 2,
};

/* A file that the client has in none of its folders (docs/guides/names.md). */
struct rootscan_wanted_file {
	const char *path; /* of the module or of dwz's file: text from the target */
	const uint8_t *build_id;
	size_t build_id_size;
	uint64_t binary; /* 1: the program or library itself. 0: its debug file */
};

struct rootscan_connect_opts {
	size_t size;
	uint64_t flags;
	/* Use this daemon and no other. Default: the system's, or else a private one. */
	const char *socket_path;
	/* Folders with separate debug files, joined by colons. Default: /usr/lib/debug. */
	const char *debug_path;
	/* Downloads a file, as with libdebuginfod. It gives a descriptor, which the library closes,
	 * or -1. It is called while an answer is read, never for the image of a hold, and may call
	 * only rootscan_fetching(). Default: nothing is downloaded. */
	int (*fetch)(struct rootscan_client *client, const struct rootscan_wanted_file *file,
		     void *context);
	void *fetch_context;
};

/* Sets `*client` even on failure, so that rootscan_error() can say why; always close it. */
ROOTSCAN_API int rootscan_connect(const struct rootscan_connect_opts *opts,
				  struct rootscan_client **client);
ROOTSCAN_API void rootscan_close(struct rootscan_client *client);

/* For `fetch`, about once a second: keeps the daemon from dropping the client as idle. */
ROOTSCAN_API int rootscan_fetching(struct rootscan_client *client);

/* The cause and fix of the last failure, in one line. It may quote text from the target. */
ROOTSCAN_API const char *rootscan_error(const struct rootscan_client *client);

/* Becomes readable when rootscan_next(), having given ROOTSCAN_EAGAIN, is worth calling again. */
ROOTSCAN_API int rootscan_fd(const struct rootscan_client *client);

/* The library's version, which may be newer than ROOTSCAN_VERSION. */
ROOTSCAN_API const char *rootscan_version(void);

/* ---- Capturing ---- */

enum rootscan_capture_flag {
	/* Restart waits that have a timeout too. They see no EINTR, but start again in full. */
	ROOTSCAN_CAPTURE_RESTART_TIMED_WAITS = 1 << 0,
	ROOTSCAN_CAPTURE_DEBUG_REGISTERS = 1 << 1,
	/* A diagnostic, of private daemons only: walk the stacks while the process is stopped. */
	ROOTSCAN_CAPTURE_EAGER_UNWIND = 1 << 2,
	/* Copy every page that may hold a pointer, as questions about the heap need. */
	ROOTSCAN_CAPTURE_ALL_MEMORY = 1 << 3,
	/* Wait until the process exits, and capture it then. For a nonblocking client, a record of
	 * progress with the phase "running" says that the process is being watched. Of private
	 * daemons only. */
	ROOTSCAN_CAPTURE_AT_EXIT = 1 << 4,
	/* Put records of progress into this answer and into those about this image. */
	ROOTSCAN_CAPTURE_PROGRESS = 1 << 5,
	/* Stop nothing and make no image, but fail as the capture would. The summary has the number
	 * of threads and the likely `copied_bytes`. */
	ROOTSCAN_CAPTURE_CHECK_ONLY = 1 << 6,
	/* For rootscan_suspend(): list all memory without copying it. rootscan_ask_record() then
	 * writes it straight from the process, which needs no room for an image. */
	ROOTSCAN_CAPTURE_STREAM = 1 << 7,
	/* Of a .NET process, also copy what ROOTSCAN_ASK_PRECISE needs, in a few short stops. A
	 * hold and an image of all memory have that anyway. */
	ROOTSCAN_CAPTURE_PRECISE = 1 << 8,
	/* Likewise what the records of calls need, of a process that runs an interpreter. */
	ROOTSCAN_CAPTURE_CALLS = 1 << 9,
	/* The calling process's own memory counts against `max_memory` too. */
	ROOTSCAN_CAPTURE_COUNT_CALLER = 1 << 10,
	/* With ROOTSCAN_CAPTURE_AT_EXIT, for a nonblocking client: watch its descendants too. Each
	 * such request for the same `pid` is about the next process, and its answer begins with the
	 * record of that. A failure after the record concerns that process alone. An answer without
	 * one ends the watch, as does a request for any other image. */
	ROOTSCAN_CAPTURE_CHILDREN = 1 << 11,
};

enum rootscan_snapshot {
	ROOTSCAN_SNAPSHOT_COPY,
	/* For all memory or a stream: read a child of the process, which shortens the pause. Where
	 * that is not safe, the note "snapshot-fallback" says why. A connection that has made an
	 * image without asking for this gets only copies from then on. */
	ROOTSCAN_SNAPSHOT_FORK
};

/* The costliest question that an image is for, so that one that cannot fit is refused early. Any
 * question may still be asked. */
enum rootscan_purpose {
	ROOTSCAN_FOR_LEAKS,
	ROOTSCAN_FOR_GRAPH, /* heap, why or show */
	ROOTSCAN_FOR_RECORD,
	ROOTSCAN_FOR_GRAPH_IF_IT_FITS /* held as for the graph, but refused only as for leaks */
};

struct rootscan_capture_opts {
	size_t size;
	uint64_t flags;
	uint64_t max_pause_us; /* default: the daemon's */
	uint64_t snapshot;     /* enum rootscan_snapshot; the summary names the way really used */
	const pid_t *threads;  /* stop only these; default: all */
	size_t thread_count;
	const struct rootscan_range *ranges; /* memory to copy beside the stacks */
	size_t range_count;
	const pid_t *running; /* of a hold: threads that are neither stopped nor scanned */
	size_t running_count;
	uint64_t jobs; /* threads to work on, up to 64; default: the CPUs, up to 16 */
	/* The most bytes that the daemon's processes hold for this image and the questions about
	 * it; default: what is free (docs/guides/memory.md) */
	uint64_t max_memory;
	uint64_t purpose; /* enum rootscan_purpose */
	/* For rootscan_ask_sites(): first sample the process's allocations for so long. It needs
	 * ROOTSCAN_CAPTURE_ALL_MEMORY. Progress has the phase "sampling", in microseconds. */
	uint64_t sample_us;
	uint64_t budget_ppm; /* millionths of its time that this may cost; default: 100000 */
	uint64_t least_size; /* sample only allocations that ask for at least so many bytes */
	uint64_t most_size;  /* and at most so many; default: any */
	/* With ROOTSCAN_CAPTURE_CHILDREN: capture only the programs that match one of these shell
	 * patterns, which are joined by line feeds; default: all */
	const char *only;
};

/* Stops the process, copies its registers and stacks, and lets it run on. The image replaces the
 * client's last one. `pid` may be the id of any of its threads. */
ROOTSCAN_API int rootscan_capture(struct rootscan_client *client, pid_t pid,
				  const struct rootscan_capture_opts *opts);

/* For a nonblocking client: cuts `sample_us` short, so that the capture comes now. It does nothing
 * if the sampling has ended. */
ROOTSCAN_API int rootscan_end_sampling(struct rootscan_client *client);

/* ---- Files (docs/guides/recordings.md). The caller's descriptor stays open. ---- */

enum rootscan_open_flag {
	ROOTSCAN_OPEN_PROGRESS = 1 << 0,
	/* Prefer this machine's debug files to the names in a recording. A core always uses them.
	 */
	ROOTSCAN_OPEN_DEBUG_FILES = 1 << 1,
	ROOTSCAN_OPEN_COUNT_CALLER = 1 << 2, /* as ROOTSCAN_CAPTURE_COUNT_CALLER */
};

struct rootscan_open_opts {
	size_t size;
	uint64_t flags;
	const char *sysroot;  /* under which a core's programs and libraries are; default: / */
	uint64_t jobs;        /* as for a capture */
	const pid_t *threads; /* keep only these, and so no heap; default: all */
	size_t thread_count;
	uint64_t max_memory; /* as for a capture */
	uint64_t purpose;    /* likewise */
};

/* As rootscan_capture(), but reads the image from a recording or a core file, plain or in zstd. A
 * question about something that it lacks fails with ROOTSCAN_EMISSING. */
ROOTSCAN_API int rootscan_open(struct rootscan_client *client, int fd,
			       const struct rootscan_open_opts *opts);

enum rootscan_recording_flag {
	/* Keep only what the questions about threads and roots read, as for any image of stacks. */
	ROOTSCAN_RECORDING_ONLY_ROOTS = 1 << 0,
	ROOTSCAN_RECORDING_ZSTD = 1 << 1,
};

struct rootscan_record_opts {
	size_t size;
	uint64_t flags;
};

/* A question that writes the image to any descriptor, at its offset. It is whole once the summary
 * has come; to make that atomic, write to a temporary one and rename it. */
ROOTSCAN_API int rootscan_ask_record(struct rootscan_client *client, int fd,
				     const struct rootscan_record_opts *opts);

/* ---- Holding, for collectors. These three wait for their answer even if the client does not. ----
 */

/* A capture after which the threads stay stopped until rootscan_resume(), or until the lease ends:
 * `max_pause_us`, from the first interrupt. Ask questions and read memory in between.
 *
 * A process may suspend itself. The calling thread then keeps running, and its roots are those of
 * its registers and stack at this call. Until rootscan_resume() has returned, no function of this
 * library allocates or locks, except those that connect, close or check suppressions. */
ROOTSCAN_API int rootscan_suspend(struct rootscan_client *client, pid_t pid,
				  const struct rootscan_capture_opts *opts);

/* Gives 0 only if the threads were stopped from the suspend until now. After any failure, above all
 * ROOTSCAN_EEXPIRED, they have run on, and what was learnt is stale: do not sweep. `pause_us` may
 * be NULL. */
ROOTSCAN_API int rootscan_resume(struct rootscan_client *client, uint64_t *pause_us);

/* Copies memory of the image; during a hold, any of the process's. All of it, or ROOTSCAN_EMISSING.
 * Like a question, it discards what is unread of the last answer. */
ROOTSCAN_API int rootscan_read(struct rootscan_client *client, uint64_t address, void *into,
			       size_t size);

/* ---- Questions. Each starts an answer, and discards what is unread of the last. ---- */

enum rootscan_register_group {
	ROOTSCAN_REGISTERS_CONTROL = 1 << 0, /* rip, rsp, eflags, cs, ss */
	ROOTSCAN_REGISTERS_INTEGER = 1 << 1,
	ROOTSCAN_REGISTERS_SEGMENT = 1 << 2, /* with fs_base and gs_base */
	ROOTSCAN_REGISTERS_FLOAT = 1 << 3,   /* x87 and SSE */
	ROOTSCAN_REGISTERS_AVX = 1 << 4,
	ROOTSCAN_REGISTERS_AVX512 = 1 << 5,
	ROOTSCAN_REGISTERS_DEBUG = 1 << 6, /* needs ROOTSCAN_CAPTURE_DEBUG_REGISTERS */
};

enum rootscan_ask_flag {
	/* Unwind: send each thread's frames, and name the frame of each root. */
	ROOTSCAN_ASK_FRAMES = 1 << 0,
	/* Of roots: scan TLS, keys, globals and mappings too. Needs all memory. */
	ROOTSCAN_ASK_ALL_SOURCES = 1 << 1,
	/* Of leaks, the heap and show: send nothing that the blocks hold. */
	ROOTSCAN_ASK_NO_CONTENTS = 1 << 2,
	/* Of the heap: send the paths of retention too. */
	ROOTSCAN_ASK_PATHS = 1 << 3,
	/* Of why: send who points at the block, not a path. */
	ROOTSCAN_ASK_REFERRERS = 1 << 4,
	/* Of why: prefer a path from a variable to a shorter one from a stack or mapping. */
	ROOTSCAN_ASK_VARIABLES_FIRST = 1 << 5,
	/* Of roots: what a .NET runtime declares, its handles last (docs/guides/dotnet.md). */
	ROOTSCAN_ASK_PRECISE = 1 << 6,
	/* Of leaks: the process was started to record stacks, so a note says why any are missing.
	 */
	ROOTSCAN_ASK_STACKS = 1 << 7,
};

struct rootscan_threads_opts {
	size_t size;
	uint64_t flags;
	uint64_t registers; /* groups to send; default: all but debug */
};

/* Answers, for each thread: the thread, its stacks, its frames. */
ROOTSCAN_API int rootscan_ask_threads(struct rootscan_client *client,
				      const struct rootscan_threads_opts *opts);

/* Which words are references. A word's tag is `word & tag_mask`; roots come without it. */
enum rootscan_scanner {
	ROOTSCAN_SCAN_PLAIN,          /* all, as they are */
	ROOTSCAN_SCAN_MASKED,         /* all */
	ROOTSCAN_SCAN_TAGGED,         /* those whose tag is `tag_pattern` */
	ROOTSCAN_SCAN_TAGGED_OR_ZERO, /* those whose tag is `tag_pattern` or zero */
};

/* The thread's stack that holds `address` is scanned up to there and no further. */
struct rootscan_cold_end {
	uint64_t tid;
	uint64_t address;
};

struct rootscan_roots_opts {
	size_t size;
	uint64_t flags;
	/* Groups to send with each thread; default: control, integer and segment. Every captured
	 * register is scanned, whatever this says. */
	uint64_t registers;
	uint64_t scanner; /* enum rootscan_scanner */
	uint64_t tag_mask;
	uint64_t tag_pattern;
	const struct rootscan_range *targets; /* where a root points; default: writable mappings */
	size_t target_count;
	const struct rootscan_cold_end *cold_ends;
	size_t cold_end_count;
	const struct rootscan_range *stacks; /* further stacks; name them in the capture too */
	size_t stack_count;
};

/* Answers, for each thread: the thread, its stacks, its frames, its roots. Then each further stack
 * and its roots. */
ROOTSCAN_API int rootscan_ask_roots(struct rootscan_client *client,
				    const struct rootscan_roots_opts *opts);

/* The verdict on a block of the heap. */
enum rootscan_state {
	ROOTSCAN_STATE_REACHABLE,
	ROOTSCAN_STATE_POSSIBLE,   /* reached, but in no plain way: see its reason */
	ROOTSCAN_STATE_INDIRECT,   /* reached only from leaked blocks */
	ROOTSCAN_STATE_LEAKED,     /* reached from nowhere; or the first block of a lost cycle */
	ROOTSCAN_STATE_SUPPRESSED, /* one of the last three, but a suppression excuses it */
	ROOTSCAN_STATE_GARBAGE,    /* no leak: it only waits for a runtime's collector */
};

/* Why a block is possible: the kind of pointer that leads to it, or to a block that holds it. */
enum rootscan_reason {
	ROOTSCAN_REASON_NONE,     /* it has another state */
	ROOTSCAN_REASON_INTERIOR, /* into a block's middle */
	ROOTSCAN_REASON_MANGLED,  /* as glibc stores it in a jmp_buf */
	ROOTSCAN_REASON_CODE,     /* within generated code */
	ROOTSCAN_REASON_TAGGED,   /* with other data in its top 17 bits */
	ROOTSCAN_REASON_UNALIGNED,
	ROOTSCAN_REASON_PAST_END, /* to the byte after a block */
	ROOTSCAN_REASON_KERNEL,   /* kept by epoll, io_uring or a timer */
	ROOTSCAN_REASON_COUNTED,  /* none: a reference count, of one of a few such objects */
	ROOTSCAN_REASON_NUMBER,   /* it is an integer of a runtime, as ctypes gives */
};

/* Why a pointer keeps its block only if nothing else does. */
enum rootscan_weakness {
	ROOTSCAN_WEAK_NONE,
	ROOTSCAN_WEAK_STALE,    /* in padding, slack or a field that is no pointer */
	ROOTSCAN_WEAK_DECLARED, /* such as a weak_ptr */
	ROOTSCAN_WEAK_PASSING,  /* a cursor, or a copy */
	ROOTSCAN_WEAK_LISTED,   /* a link of the C library's list of open FILEs */
};

#define ROOTSCAN_STATE_BIT(state) (UINT64_C(1) << (state))

struct rootscan_leaks_opts {
	size_t size;
	uint64_t flags;
	/* The bits of the states whose groups are sent; default: leaked. Those of indirect blocks
	 * repeat what the groups of leaks say that they hold. */
	uint64_t group_states;
	uint64_t block_states;    /* likewise for single blocks, of any state; default: none */
	const char *suppressions; /* the text of suppression files */
	/* Ascending: the blocks that were leaked at ROOTSCAN_MOMENT_BIRTH. They count as
	 * suppressed. */
	const uint64_t *inherited;
	size_t inherited_count;
};

/* Needs all memory. Answers with the groups, largest first, then the blocks in order of address. */
ROOTSCAN_API int rootscan_ask_leaks(struct rootscan_client *client,
				    const struct rootscan_leaks_opts *opts);

/* Checks the text of a suppression file, before any process is stopped. The error names the line.
 */
ROOTSCAN_API int rootscan_check_suppressions(struct rootscan_client *client, const char *text);

struct rootscan_heap_opts {
	size_t size;
	uint64_t flags;
	uint64_t limit; /* of each list, and a tenth of the paths; default: 1000 */
};

/* Needs all memory. Answers with the findings and the uses of resident memory; then owners, types,
 * at most 100 holders and, if asked, paths, each largest first. */
ROOTSCAN_API int rootscan_ask_heap(struct rootscan_client *client,
				   const struct rootscan_heap_opts *opts);

struct rootscan_why_opts {
	size_t size;
	uint64_t flags;
	uint64_t address; /* anywhere in a block */
	const char *type; /* instead: the nearest block whose name is this, or matches it */
};

/* Needs all memory. Answers with a root and the steps from there, the block itself last; a leak's
 * path has no root. For referrers: the block as one step, then the roots and blocks that point at
 * it. */
ROOTSCAN_API int rootscan_ask_why(struct rootscan_client *client,
				  const struct rootscan_why_opts *opts);

struct rootscan_show_opts {
	size_t size;
	uint64_t flags;
	uint64_t address; /* anywhere in a block, a variable or other memory */
	uint64_t limit;   /* of the rows of an array, a container or plain words; default: 32 */
};

/* Needs all memory. Answers with the object at that address, and then its members. */
ROOTSCAN_API int rootscan_ask_show(struct rootscan_client *client,
				   const struct rootscan_show_opts *opts);

struct rootscan_sites_opts {
	size_t size;
	uint64_t flags;
	uint64_t states;          /* the bits of those whose sites are sent; default: all */
	const char *suppressions; /* as for leaks */
};

/* Needs an image before which allocations were watched. Answers with the sites: leaked, indirect,
 * possible, reachable, garbage and suppressed ones, in that order and each largest first. */
ROOTSCAN_API int rootscan_ask_sites(struct rootscan_client *client,
				    const struct rootscan_sites_opts *opts);

struct rootscan_gcinfo_opts {
	size_t size;
	uint64_t flags;
	uint64_t address; /* anywhere in the code of a .NET method */
	const char *name; /* instead: the methods whose name ends in this; * is any text */
	uint64_t limit;   /* of those; default: 20 */
};

/* Answers, for each body of code: the method, its slots, and its events in the order of the code.
 */
ROOTSCAN_API int rootscan_ask_gcinfo(struct rootscan_client *client,
				     const struct rootscan_gcinfo_opts *opts);

/* ---- Answers. Strings are never NULL, and those from the target may hold any bytes. ---- */

struct rootscan_register {
	char name[16]; /* a vector register has the widest name asked for: xmm0, ymm0 or zmm0 */
	uint32_t group;
	uint32_t bits;
	uint64_t value[8]; /* the least significant word first */
};

enum rootscan_thread_flag {
	ROOTSCAN_THREAD_MAIN = 1 << 0,
	/* It did not stop in time. Only the registers that /proc shows of it are known. */
	ROOTSCAN_THREAD_NOT_STOPPED = 1 << 1,
	/* Unwinding failed before the outermost frame. No root is lost by that. */
	ROOTSCAN_THREAD_FRAMES_CUT_SHORT = 1 << 2,
};

struct rootscan_thread {
	pid_t tid;
	uint32_t flags;
	const char *name;
	uint64_t pc;
	uint64_t sp;
	const struct rootscan_register *registers;
	size_t register_count;
};

enum rootscan_stack_kind {
	ROOTSCAN_STACK_MAIN,
	ROOTSCAN_STACK_PTHREAD,
	ROOTSCAN_STACK_SIGNAL,
	ROOTSCAN_STACK_FIBER,
	ROOTSCAN_STACK_GIVEN,
};

/* The part of a stack that is scanned. A thread's first is the one that it runs on. */
struct rootscan_stack {
	pid_t tid; /* 0 for a given one */
	uint32_t kind;
	uint64_t start;
	uint64_t end;
};

struct rootscan_frame {
	pid_t tid;
	uint32_t index; /* 0 is innermost */
	uint64_t pc;    /* above frame 0, the return address */
	uint64_t sp;
	const char *function; /* "" if unknown */
	uint64_t function_offset;
	const char *module;     /* a path, or "" */
	uint64_t module_offset; /* `pc` as an address in that file, for addr2line */
};

/* A call of an interpreted function. Those of one frame follow it, innermost first. */
struct rootscan_call {
	pid_t tid;
	uint32_t frame;       /* the index of the native frame that runs it */
	const char *language; /* "Python" */
	const char *function;
	const char *file;
	uint32_t line; /* 0 if unknown */
};

enum rootscan_source {
	ROOTSCAN_SOURCE_REGISTER,
	ROOTSCAN_SOURCE_STACK,
	ROOTSCAN_SOURCE_TLS,     /* static or dynamic, or the thread's control block */
	ROOTSCAN_SOURCE_KEY,     /* a value of pthread_setspecific */
	ROOTSCAN_SOURCE_GLOBAL,  /* the data of a program or library */
	ROOTSCAN_SOURCE_MAPPING, /* memory that the program mapped itself */
	ROOTSCAN_SOURCE_HANDLE,  /* a strong or pinned handle of .NET */
	/* These three are .NET's too. */
	ROOTSCAN_SOURCE_FINALIZER, /* the queue of objects whose finalizers are due */
	ROOTSCAN_SOURCE_DEPENDENT, /* a dependent handle: a root only while `primary` is alive */
	ROOTSCAN_SOURCE_CODE,      /* the object that keeps running code from being unloaded */
	ROOTSCAN_SOURCE_KERNEL,    /* a word that the kernel keeps, such as the data of epoll */
};

/* With ROOTSCAN_ASK_PRECISE, every root has one of the first two. */
enum rootscan_root_flag {
	ROOTSCAN_ROOT_PRECISE = 1 << 0,
	ROOTSCAN_ROOT_CONSERVATIVE = 1 << 1, /* it may be stale, or no reference at all */
	ROOTSCAN_ROOT_INTERIOR = 1 << 2,     /* it may point into an object, or outside the heap */
	ROOTSCAN_ROOT_PINNED = 1 << 3,
};

struct rootscan_root {
	pid_t tid; /* 0 if no thread owns it */
	uint32_t source;
	uint64_t value;
	uint64_t slot; /* its address; 0 in a register */
	/* The register that holds it; or, with a slot, the one that was saved there; or "". */
	const char *register_name;
	uint32_t lane;        /* the 64-bit word of a vector register */
	int32_t frame;        /* the frame whose value it is; -1 if unknown or not asked for */
	const char *function; /* of that frame, or "" */
	const char *module;   /* for a global, the path of its program or library; else "" */
	const char *symbol;   /* the variable, or "" */
	uint64_t offset;      /* of the slot in that variable, or else its address in the file */
	const char *member;   /* in an answer to why: the slot's name in that variable, or "" */
	uint32_t flags;
	const char *object_type; /* of a precise question, or ""; a guess ends in a question mark */
	uint64_t primary;        /* of a dependent handle: the object on which it depends */
	/* In an answer to why: the local variable that holds it, and its function; or "". */
	const char *local;
	const char *local_function;
	uint32_t weakness; /* likewise: enum rootscan_weakness */
};

enum rootscan_caller_flag {
	ROOTSCAN_CALLER_INLINED = 1 << 0,     /* into the next, with which it shares its address */
	ROOTSCAN_CALLER_INTERPRETED = 1 << 1, /* a function of Python; it has no address */
};

/* One of the calls that led to an allocation. */
struct rootscan_caller {
	uint64_t address;       /* to which it returns */
	uint64_t module_offset; /* within the call, as an address in that file, for addr2line */
	/* Each is the place of a text in the backtrace's `names`, which is "" if unknown. */
	uint32_t function; /* demangled */
	uint32_t file;
	uint32_t module; /* a path */
	uint32_t line;   /* of the call; 0 if unknown */
	uint32_t column; /* likewise */
	uint32_t flags;
};

struct rootscan_backtrace {
	const struct rootscan_caller *callers; /* innermost first */
	size_t caller_count;
	const char *names; /* the function of a caller is `names + caller->function` */
	size_t names_size;
	/* The index of the first caller that is no allocator, standard library or wrapper. It is 0
	 * if there are no callers. */
	uint32_t blamed;
	uint32_t cut; /* 1 if there were more callers than could be seen */
};

/* Watched blocks that still exist, and have one backtrace, state and owner. */
struct rootscan_site {
	uint32_t state;
	uint64_t blocks; /* that were sampled */
	uint64_t bytes;  /* their usable sizes */
	/* Of all such blocks that were allocated while the process was watched. */
	uint64_t estimated_blocks;
	uint64_t estimated_bytes;
	uint64_t least_size; /* that was asked for */
	uint64_t greatest_size;
	const char *owner;   /* such as "server->bus.subscribers[]"; "" if nothing keeps them */
	const char *type;    /* what most of them seem to be */
	const char *message; /* verdict, owner and the line to blame, in one line */
	const uint64_t *addresses; /* of the first few */
	size_t address_count;
	struct rootscan_backtrace stack;
};

/* Blocks of one state, size and shape, and of one stack if that is known. */
struct rootscan_group {
	uint32_t id; /* from 1 */
	uint32_t state;
	uint64_t size; /* of each block */
	/* "text", "zeros", or a letter for each of the first words: p for a pointer into the heap,
	 * m for one into a module, and . for anything else. */
	const char *shape;
	const char *type; /* what the blocks seem to be, or "" */
	uint64_t blocks;
	uint64_t indirect_blocks; /* that these hold in turn */
	uint64_t indirect_bytes;
	uint64_t bytes;            /* of the blocks and of what they hold */
	uint32_t cycle;            /* 1 if each block is part of a cycle */
	const uint64_t *addresses; /* of the first few */
	size_t address_count;
	const uint8_t *preview; /* the first bytes of the first */
	size_t preview_size;
	const char *suppression; /* a line for a suppression file that matches the group */
	const uint64_t
		*cycle_members; /* in order, from the first block; none if the cycle is long */
	size_t cycle_member_count;
	uint32_t reason;
	/* What a heap's answer calls the blocks, even if `type` is empty; "" if they differ. */
	const char *name;
	/* The pointers that make up that cycle, such as "Order::buyer -> User::cart"; or "". */
	const char *cycle_links;
	uint32_t pooled; /* 1 if a runtime dealt the first block out, and no allocator */
	struct rootscan_backtrace stack; /* of their allocation; it has no callers if unknown */
};

struct rootscan_block {
	uint64_t address; /* as malloc returned it */
	uint64_t size;    /* usable */
	uint32_t state;
	uint32_t group; /* its id, for a block that heads a leak or is possible; else 0 */
	uint32_t reason;
};

/* In the records below, a type's name ends in a question mark if it is a guess. */

enum rootscan_finding_kind {
	ROOTSCAN_FINDING_LEAK,
	ROOTSCAN_FINDING_RETAINED,
	ROOTSCAN_FINDING_RETURNABLE,
	ROOTSCAN_FINDING_PINNED,
	ROOTSCAN_FINDING_UNJOINED_THREADS,
	ROOTSCAN_FINDING_MAPPINGS,
	ROOTSCAN_FINDING_GARBAGE,
};

/* One cause of resident memory, with one fix (docs/guides/heap.md). */
struct rootscan_finding {
	uint32_t kind;
	uint64_t bytes;
	uint64_t count;       /* of structures, entries, runs, blocks, threads or ranges */
	const char *owner;    /* such as "server->bus.subscribers"; or "" */
	const char *message;  /* how much and whose, in one line */
	const char *advice;   /* what to do, in one line */
	const char *evidence; /* lines, joined by line feeds; or "" */
	const char *type;     /* of what piles up, or "" */
	uint64_t address;     /* of one of the blocks, or 0 */
	uint32_t path;        /* the id of the path where it piles up, or 0 */
	uint32_t shared;      /* 1 if it is of shared memory, which exists once for all processes */
};

/* One use of memory. Together they are the summary's `resident_bytes` and `swapped_bytes`. */
struct rootscan_usage {
	/* "reachable", "leaked", "cached", "free", "metadata", "stacks", "globals", "mappings",
	 * "shared" or "files"; with a collector also "garbage" and "committed" */
	const char *kind;
	uint64_t bytes;
};

/* A variable, a thread or a mapping that keeps blocks alive. Every block counts for one owner. */
struct rootscan_owner {
	uint32_t id;
	const char *name;
	uint32_t source;          /* enum rootscan_source */
	uint32_t leaked;          /* 1 for the one that stands for all leaks */
	pid_t tid;                /* or 0 */
	const char *module;       /* of a global, or "" */
	uint64_t address;         /* of a global or a named mapping, or 0 */
	uint64_t retained_blocks; /* that only it keeps */
	uint64_t retained_bytes;
	uint64_t shared_blocks; /* that it keeps together with others */
	uint64_t shared_bytes;
	const char *shared_with; /* the foremost of those, or "" */
	const char *type;        /* what its memory mostly is */
	uint64_t type_blocks;
	const char *function; /* of a local variable, or "" */
};

struct rootscan_type {
	const char *name;
	uint64_t blocks;
	uint64_t bytes;
	uint64_t retained_bytes; /* with what only such blocks keep */
	const char *owner;       /* of most of them */
};

/* A single block that keeps much. Of a list or tree, only the head is one. */
struct rootscan_holder {
	uint64_t address;
	uint64_t size;
	const char *type;
	uint64_t retained_blocks;
	uint64_t retained_bytes;
	const char *owner;
};

/* A node of the tree of retention: an owner, or the blocks of one type below its parent. A parent
 * comes before its children. */
struct rootscan_path {
	uint32_t id;
	uint32_t parent; /* 0 at the top */
	uint32_t owner;  /* its id; 0 for the node that sums up those left out */
	uint32_t shared; /* 1 for the top node of what an owner keeps together with others */
	const char *name;
	uint64_t blocks; /* its own, and those of children that were left out */
	uint64_t bytes;
	uint64_t retained_blocks;
	uint64_t retained_bytes;
	uint64_t own_blocks; /* of this type alone */
	const char *member;  /* by which the parent's blocks hold these, or "" */
	/* From the owner down to here, such as "server->bus.subscribers". A child that has no
	 * member of its own has its parent's. */
	const char *trail;
	uint64_t entries; /* that its own blocks store for a container, or 0 */
};

/* A block on a path, with the pointer to it in the block before. Or a referrer, with its pointer.
 */
struct rootscan_step {
	uint64_t address;
	uint64_t size;
	const char *type;
	uint32_t state;
	uint64_t slot;      /* the pointer's address; 0 in a path's first step */
	uint64_t value;     /* of that pointer, which may be interior or disguised */
	const char *member; /* the slot's name, such as "items[3].next"; or "" */
	uint32_t reason;    /* of the block's state */
	uint32_t weakness;  /* of the pointer: enum rootscan_weakness */
	const char *path;   /* of the last step through a runtime's objects: all in one; or "" */
};

enum rootscan_object_kind {
	ROOTSCAN_OBJECT_BLOCK,
	ROOTSCAN_OBJECT_VARIABLE, /* a global or local one */
	ROOTSCAN_OBJECT_FREE,     /* an allocator's memory, in no block that is in use */
	ROOTSCAN_OBJECT_MEMORY,   /* any other */
};

/* What lies at the address that was asked about. */
struct rootscan_object {
	uint32_t kind;
	uint64_t address; /* of its start */
	uint64_t size;
	const char *type; /* or "" */
	uint32_t state;   /* of a block */
	uint32_t reason;  /* of that state */
	const char
		*owner; /* a block's path, such as "server->bus.subscribers[]"; a variable's name */
	const char *place; /* for all but a block: where it is, in words */
};

enum rootscan_member_kind {
	ROOTSCAN_MEMBER_TYPED, /* a member or an element, whose own follow it one level deeper */
	ROOTSCAN_MEMBER_WORD,  /* of no known type; or `count` equal ones */
	ROOTSCAN_MEMBER_TEXT,  /* likewise of no known type */
	ROOTSCAN_MEMBER_CUT,   /* stands for `count` elements or `size` bytes that are left out */
};

/* One row of an object's contents. */
struct rootscan_member {
	uint32_t kind;
	uint32_t depth;   /* from 0 */
	uint64_t offset;  /* in the object, unless it lies outside */
	uint32_t outside; /* 1 if it does, as a container's elements do */
	uint64_t address;
	uint64_t size;
	uint64_t count;          /* the equal rows that it stands for; or 0 */
	const char *name;        /* such as "next" or "[3]"; or "" */
	const char *type;        /* or "" */
	const char *value;       /* such as "42", "RED" or "3 elements"; or "" */
	uint64_t target;         /* where it points, or 0 */
	const char *target_name; /* what is there, or "" */
	const char *text;        /* that it is or points to, or "" */
	uint32_t text_cut;       /* 1 if there is more of that */
};

/* The GC tables of .NET (docs/guides/dotnet.md). Their bits count from a table's lowest.
 * Registers have the processor's numbers: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15. */

enum rootscan_gc_field_kind {
	ROOTSCAN_GC_FLAGS,
	ROOTSCAN_GC_CODE_LENGTH,
	ROOTSCAN_GC_PROLOG_SIZE,
	ROOTSCAN_GC_EPILOG_SIZE,
	ROOTSCAN_GC_GS_COOKIE,
	ROOTSCAN_GC_GENERICS_CONTEXT,
	ROOTSCAN_GC_FRAME_REGISTER,
	ROOTSCAN_GC_EDIT_AREA,
	ROOTSCAN_GC_REVERSE_PINVOKE_FRAME,
	ROOTSCAN_GC_OUTGOING_AREA,
	ROOTSCAN_GC_SAFE_POINTS,
	ROOTSCAN_GC_RANGES,
	ROOTSCAN_GC_REGISTER_SLOTS,
	ROOTSCAN_GC_STACK_SLOTS,
	ROOTSCAN_GC_UNTRACKED_SLOTS,
};

struct rootscan_gc_field {
	uint32_t kind;
	int32_t value;
	uint32_t first_bit;
	uint32_t bit_count;
};

enum rootscan_gc_point {
	ROOTSCAN_GC_NOT_ASKED,
	ROOTSCAN_GC_UNSAFE, /* not in the table; unoptimised code also leaves out calls */
	ROOTSCAN_GC_SAFE_POINT,
	ROOTSCAN_GC_INTERRUPTIBLE,
};

struct rootscan_gc_method {
	const char *name;
	const char *module;   /* a path, or "" */
	uint32_t token;       /* in its assembly; 0 if unknown */
	uint32_t precompiled; /* 1 for ReadyToRun code, 0 for the JIT's */
	uint64_t start;
	uint64_t table; /* its address */
	uint64_t table_bits;
	uint32_t version;
	uint32_t slim;                          /* 1 if the header has the short form */
	const struct rootscan_gc_field *fields; /* of the header; only those that it has */
	size_t field_count;
	const uint8_t *encoding; /* the table, or its first 512 KiB */
	size_t encoding_size;
	uint32_t point;  /* enum rootscan_gc_point, of the address that was asked for */
	uint32_t offset; /* of that address */
};

enum rootscan_gc_base {
	ROOTSCAN_GC_BASE_CALLER_SP, /* before the call pushed its return address */
	ROOTSCAN_GC_BASE_SP,
	ROOTSCAN_GC_BASE_FRAME_REGISTER,
	ROOTSCAN_GC_BASE_NONE, /* the slot is a register */
};

enum rootscan_gc_slot_flag {
	ROOTSCAN_GC_INTERIOR = 1 << 0,
	ROOTSCAN_GC_PINNED = 1 << 1,
	ROOTSCAN_GC_UNTRACKED = 1 << 2, /* live throughout */
	ROOTSCAN_GC_LIVE = 1 << 3,      /* at the address that was asked for */
};

struct rootscan_gc_slot {
	uint32_t index; /* from 0 */
	uint32_t base;
	uint32_t reg;   /* the slot itself, or the frame register */
	int32_t offset; /* from the base */
	uint32_t flags;
	uint32_t first_bit;
	uint32_t bit_count;
};

/* At one offset they come in this order. */
enum rootscan_gc_event_kind {
	ROOTSCAN_GC_RANGE_ENDS,
	ROOTSCAN_GC_RANGE_BEGINS, /* of interruptible code */
	ROOTSCAN_GC_AT_SAFE_POINT,
	ROOTSCAN_GC_DIES,
	ROOTSCAN_GC_LIVES,
};

struct rootscan_gc_event {
	uint32_t offset; /* in the code */
	uint32_t kind;
	uint32_t slot; /* the index of the one that dies or lives */
	uint32_t first_bit;
	uint32_t bit_count;
};

/* A piece of what rootscan_read() asked for. */
struct rootscan_memory {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

/* Comes only when asked for, at most ten times a second, and may come anywhere in an answer. */
struct rootscan_progress {
	const char *phase; /* "running", "preparing", "marking" and the like */
	uint64_t done;
	uint64_t total; /* 0 if unknown */
};

enum rootscan_moment {
	ROOTSCAN_MOMENT_RUNNING,
	ROOTSCAN_MOMENT_EXIT,
	ROOTSCAN_MOMENT_BIRTH, /* it has just been forked, and will come again at its exit */
};

enum rootscan_process_flag {
	ROOTSCAN_PROCESS_FORKED = 1 << 0,    /* and has executed no program since */
	ROOTSCAN_PROCESS_SYSTEM = 1 << 1,    /* without `only`: all its code came with the system */
	ROOTSCAN_PROCESS_UNMATCHED = 1 << 2, /* by `only`, but what it starts is not followed */
};

/* One of several processes. */
struct rootscan_process {
	pid_t pid;
	pid_t parent;
	uint32_t moment;
	uint32_t flags;
	const char *program;  /* a path, or "" */
	const char *command;  /* its words, joined by spaces; ends in "..." if cut */
	uint32_t exit_status; /* at its exit */
	uint32_t signal;      /* that killed it, or 0 */
	uint64_t pss_bytes; /* its resident memory, with its share of shared pages; 0 if unknown */
};

/* What a report has to say about itself. */
struct rootscan_note {
	const char *code; /* stable, for programs */
	const char *message;
	uint32_t incomplete; /* 1 if it makes the answer incomplete */
	pid_t tid;           /* or 0 */
	uint64_t address;    /* or 0 */
};

/* The last record of every answer. */
struct rootscan_summary {
	uint32_t complete; /* if 0, the notes before it say why */
	pid_t pid;
	const char *name;
	const char *snapshot; /* "copy" or "fork" */
	uint64_t pause_us;    /* first interrupt to last detach, summed over all stops so far */
	uint64_t stops;
	uint64_t copied_bytes;
	uint64_t threads;
	uint64_t restarted_waits;   /* system calls from which the stop was hidden */
	uint64_t interrupted_waits; /* those that got EINTR, as after SIGSTOP */
	uint64_t roots;
	const char *kernel; /* the scanner's: "scalar", "avx2" or "avx512"; "" if none ran */

	/* Of a heap. Bytes are usable sizes. */
	const char *allocator; /* such as "glibc"; several are joined by "+" */
	uint64_t blocks;
	uint64_t bytes;
	uint64_t leaked_blocks; /* directly and indirectly */
	uint64_t leaked_bytes;
	uint64_t indirect_blocks;
	uint64_t indirect_bytes;
	uint64_t possible_blocks;
	uint64_t possible_bytes;
	uint64_t reachable_blocks;
	uint64_t reachable_bytes;
	uint64_t suppressed_blocks;
	uint64_t suppressed_bytes;
	uint64_t unsplit_bytes; /* in the program's own mappings: scanned as roots, not as blocks */

	const char *origin;       /* "live", "recording" or "core" */
	uint64_t captured_at_us;  /* since 1970; 0 if unknown */
	uint64_t resident_bytes;  /* the process's RSS then; 0 if unknown */
	const char *content_hash; /* of a file, however it is compressed: 16 hex digits; else "" */
	uint64_t written_bytes;   /* of a new recording, without its holes */
	uint64_t swapped_bytes;   /* of an audit */

	const char *runtime;           /* "coreclr" if the roots are precise, else "" */
	uint64_t conservative_roots;   /* those among them that are not */
	uint64_t conservative_threads; /* of which any part had to be scanned so */

	/* Runtimes whose own heaps were only scanned for pointers, such as "CPython"; or "". */
	const char *unchecked_heaps;
	uint64_t garbage_blocks; /* a part of the reachable ones: a collector can reach them */
	uint64_t garbage_bytes;

	/* Of sites. */
	uint64_t watched_us;          /* for how long allocations were watched; at least 1 */
	uint64_t sampled_us;          /* the part of that in which they were sampled */
	uint64_t sampled_allocations; /* freed since or not */
	uint64_t sampled_blocks;      /* those that still exist, and so are in a site */
	uint64_t dropped_samples;     /* of which that cannot be told */
	uint64_t cost_us;             /* of watching, to the process */
};

enum rootscan_record_type {
	ROOTSCAN_RECORD_SUMMARY = 1,
	ROOTSCAN_RECORD_NOTE = 2,
	ROOTSCAN_RECORD_THREAD = 3,
	ROOTSCAN_RECORD_STACK = 4,
	ROOTSCAN_RECORD_FRAME = 5,
	ROOTSCAN_RECORD_ROOT = 6,
	ROOTSCAN_RECORD_PROGRESS = 7,
	ROOTSCAN_RECORD_GROUP = 8,
	ROOTSCAN_RECORD_BLOCK = 9,
	ROOTSCAN_RECORD_MEMORY = 10,
	ROOTSCAN_RECORD_USAGE = 11,
	ROOTSCAN_RECORD_OWNER = 12,
	ROOTSCAN_RECORD_TYPE = 13,
	ROOTSCAN_RECORD_HOLDER = 14,
	ROOTSCAN_RECORD_PATH = 15,
	ROOTSCAN_RECORD_STEP = 16,
	ROOTSCAN_RECORD_REFERRER = 17,
	ROOTSCAN_RECORD_GC_METHOD = 18,
	ROOTSCAN_RECORD_GC_SLOT = 19,
	ROOTSCAN_RECORD_GC_EVENT = 20,
	ROOTSCAN_RECORD_FINDING = 21,
	ROOTSCAN_RECORD_OBJECT = 22,
	ROOTSCAN_RECORD_MEMBER = 23,
	ROOTSCAN_RECORD_CALL = 24,
	ROOTSCAN_RECORD_SITE = 25,
	ROOTSCAN_RECORD_PROCESS = 26,
};

struct rootscan_record {
	uint32_t type;
	union {
		const void *body;
		const struct rootscan_summary *summary;
		const struct rootscan_note *note;
		const struct rootscan_process *process;
		const struct rootscan_thread *thread;
		const struct rootscan_stack *stack;
		const struct rootscan_frame *frame;
		const struct rootscan_root *root;
		const struct rootscan_progress *progress;
		const struct rootscan_group *group;
		const struct rootscan_block *block;
		const struct rootscan_memory *memory;
		const struct rootscan_usage *usage;
		const struct rootscan_owner *owner;
		const struct rootscan_type *block_type;
		const struct rootscan_holder *holder;
		const struct rootscan_path *path;
		const struct rootscan_step *step;
		const struct rootscan_step *referrer;
		const struct rootscan_gc_method *gc_method;
		const struct rootscan_gc_slot *gc_slot;
		const struct rootscan_gc_event *gc_event;
		const struct rootscan_finding *finding;
		const struct rootscan_object *object;
		const struct rootscan_member *member;
		const struct rootscan_call *call;
		const struct rootscan_site *site;
	};
};

/* Gives 1 and the answer's next record, which is valid until the next call on this client; or 0
 * after the summary. A failure other than ROOTSCAN_EAGAIN ends the answer. */
ROOTSCAN_API int rootscan_next(struct rootscan_client *client,
			       const struct rootscan_record **record);

/* A thread's register by name, or NULL. */
ROOTSCAN_API const struct rootscan_register *
rootscan_thread_register(const struct rootscan_thread *thread, const char *name);

#ifdef __cplusplus
}
#endif

#endif
