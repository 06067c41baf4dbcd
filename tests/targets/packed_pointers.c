/* Records are packed: a one-byte kind, then a pointer. Of eight in an array, seven hold their
 * pointer at an address that is no multiple of 8. A global epoll_event, packed by the ABI, holds
 * another at offset 4. All are live and are read at the end. An overwritten one is a leak. */
#include "target.h"
#include <sys/epoll.h>

struct __attribute__((packed)) field {
	char kind;
	char *text;
};
static volatile struct field *fields;
static volatile struct epoll_event pending __attribute__((aligned(8)));

STEP void setup(void)
{
	fields = live(8 * sizeof *fields);
	fields[2].text = leak(40);
	for (int i = 0; i < 8; i++) {
		fields[i].kind = 's';
		fields[i].text = strcpy(live(40), "field");
	}
	pending.data.ptr = strcpy(live(56), "event");
	control();
}

int main(void)
{
	setup();
	ready();
	for (int i = 0; i < 8; i++)
		CHECK(!strcmp(fields[i].text, "field"));
	CHECK(!strcmp(pending.data.ptr, "event"));
	return verdict();
}
