/* churn ROUNDS few|many: builds and frees trees of small blocks, from stacks 20 to 35 calls deep,
 * and does little else. It loses one block in each round. With `many`, no two blocks of a tree have
 * the same stack. */
#include <stdlib.h>
#include <string.h>

#define OWN_FRAME __attribute__((noinline))

enum {
	OUTER_CALLS = 16,
	HEIGHT = 15
};

struct node {
	struct node *children[2];
	char *label;
};

static char *volatile lost;
static volatile size_t children_in_loop = 2; /* so that the loop stays one call */

/* NOLINTBEGIN(misc-no-recursion): the depth of the stacks is what is measured. */
OWN_FRAME static struct node *grow(unsigned height)
{
	struct node *node = calloc(1, sizeof *node);

	if (!node)
		abort();
	node->label =
		strdup(&"the label of a node, some of which are longer than others"[height * 3]);
	for (size_t i = 0; height > 0 && i < children_in_loop; i++)
		node->children[i] = grow(height - 1);
	if (height > 0 && children_in_loop == 1)
		node->children[1] = grow(height - 1);
	return node;
}

OWN_FRAME static void fell(struct node *node)
{
	if (!node)
		return;
	fell(node->children[0]);
	fell(node->children[1]);
	free(node->label);
	free(node);
}

OWN_FRAME static void descend(unsigned calls)
{
	if (calls > 0) {
		descend(calls - 1);
	} else {
		fell(grow(HEIGHT));
		lost = calloc(1, 1000);
	}
	lost = NULL;
}
/* NOLINTEND(misc-no-recursion) */

int main(int argc, char **argv)
{
	if (argc != 3)
		return EXIT_FAILURE;
	if (strcmp(argv[2], "many") == 0)
		children_in_loop = 1;
	for (unsigned long round = strtoul(argv[1], NULL, 10); round > 0; round--)
		descend(OUTER_CALLS);
	return EXIT_SUCCESS;
}
