/* Holding a process. It may be our own, with a thread stopped inside malloc or holding any lock,
 * so nothing that is called from here may allocate or lock. */
#include <signal.h>
#include <string.h>

#include "arch/arch.h"
#include "libclient/client.h"

int rootscan_suspend(struct rootscan_client *client, pid_t pid,
		     const struct rootscan_capture_opts *opts)
{
	uint64_t registers[RS_OWN_WORDS];
	struct rs_capture_request request = { .pid = pid, .hold = 1 };

	if (!client)
		return RS_EINVAL;
	/* What our callers keep in registers is either still there, or saved above this stack
	 * pointer. That frame lasts until the answer has come, since `request` lives in it. */
	RS_SAVE_OWN_REGISTERS(registers);
	if (pid > 0 && tgkill(getpid(), pid, 0) == 0) {
		request.caller_tid = gettid();
		request.caller_registers = registers;
		request.caller_register_count = RS_COUNT(registers);
	}
	int rc = rs_copy_options(client, &request.opts, sizeof request.opts, opts);

	if (rc == 0)
		rc = rs_client_request(client, RS_MESSAGE_CAPTURE, &request);
	if (rc == 0)
		rc = rs_client_await(client, NULL, &request);
	return rc;
}

static void take_pause(const struct rootscan_record *record, void *pause_us)
{
	if (record->type == ROOTSCAN_RECORD_SUMMARY)
		*(uint64_t *)pause_us = record->summary->pause_us;
}

int rootscan_resume(struct rootscan_client *client, uint64_t *pause_us)
{
	int rc = rs_client_request(client, RS_MESSAGE_RESUME, NULL);

	return rc < 0 ? rc : rs_client_await(client, pause_us ? take_pause : NULL, pause_us);
}

struct reading {
	uint8_t *into;
	struct rs_read_request rest;
};

static void take_memory(const struct rootscan_record *record, void *context)
{
	struct reading *reading = context;

	if (record->type != ROOTSCAN_RECORD_MEMORY ||
	    record->memory->address != reading->rest.address ||
	    record->memory->size - 1 >= reading->rest.size)
		return;
	reading->into = mempcpy(reading->into, record->memory->bytes, record->memory->size);
	reading->rest.address += record->memory->size;
	reading->rest.size -= record->memory->size;
}

int rootscan_read(struct rootscan_client *client, uint64_t address, void *into, size_t size)
{
	struct reading reading = { into, { address, size } };
	int rc = rs_client_request(client, RS_MESSAGE_READ, &reading.rest);

	if (rc == 0)
		rc = rs_client_await(client, take_memory, &reading);
	if (rc == 0 && reading.rest.size != 0)
		return rs_fail(&client->error, RS_EPROTOCOL,
			       "the daemon sent less memory than was asked for; upgrade rootscand");
	return rc;
}
