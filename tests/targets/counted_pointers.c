/* A lock-free stack keeps a 16-bit change count in the top bits of every link, so no word
 * equals a node's address. The nodes and their payloads are live: all are popped at the end.
 * A node that was popped and dropped is a leak. */
#include "target.h"

struct node {
	uint64_t next;
	void *payload;
};
static volatile uint64_t top;
static uint16_t changes;

static struct node *node_of(uint64_t link)
{
	return (struct node *)(link << 16 >> 16);
}

STEP void push(struct node *node)
{
	node->next = top;
	top = (uint64_t)++changes << 48 | (uintptr_t)node;
}

STEP struct node *pop(void)
{
	struct node *node = node_of(top);
	if (node)
		top = node->next;
	return node;
}

STEP void setup(void)
{
	for (int i = 0; i < 4; i++) {
		struct node *node = live(sizeof *node);
		node->payload = strcpy(live(64), "job");
		push(node);
	}
	push(leak(sizeof(struct node)));
	pop();
	control();
}

int main(void)
{
	setup();
	ready();
	for (int i = 0; i < 4; i++) {
		struct node *node = pop();
		CHECK(!strcmp(node->payload, "job"));
		free(node->payload);
		free(node);
	}
	return verdict();
}
