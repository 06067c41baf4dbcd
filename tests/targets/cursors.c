/* Structures of ENTRIES blocks with one real owner and a passing pointer, and some with two real
 * owners. But for `last_used`, no name gives a hint. */
#include <stdbool.h>

#include "target.h"

enum {
	ENTRIES = 1000,
	FILES = 20
};

struct entry {
	struct entry *next, *back;
	char line[48];
};

struct table {
	struct entry *entries;
};

struct cache {
	struct table *table;
};

struct branch {
	struct branch *left, *right, *up;
};

struct member {
	struct club *club;
	char name[32];
};

struct club {
	struct member **members;
};

struct note {
	char *text;
	long length;
};

/* The passers come first, where a tie would favour them. */
struct entry *in_double, *in_single, *at_start, *last_used, *in_local;
struct branch *at_leaf, *at_fork;
struct member *at_member;
char *in_text;

struct cache **client, *tokenised, *nested;
struct entry *doubly, *singly, *appended;
struct branch *tree;
struct club *club;
char **texts;

struct entry **by_id, **by_name, **by_hash, *by_age;
struct entry *accounts, ***connections;
FILE *log_file;
struct note *littered, *only_holder;
char **documents;

STEP void *make(size_t size)
{
	void *block = calloc(1, size);

	CHECK(block);
	return block;
}

/* `index` may be NULL. */
STEP struct entry *make_list(bool two_way, struct entry **index)
{
	struct entry *list = NULL;

	for (int i = 0; i < ENTRIES; i++) {
		struct entry *entry = make(sizeof *entry);

		entry->next = list;
		if (list && two_way)
			list->back = entry;
		list = entry;
		if (index)
			index[i] = entry;
	}
	return list;
}

STEP struct entry *skip(struct entry *entry, int count)
{
	while (count-- > 0)
		entry = entry->next;
	return entry;
}

STEP struct cache *make_cache(void)
{
	struct cache *cache = make(sizeof *cache);

	cache->table = make(sizeof *cache->table);
	cache->table->entries = make_list(true, NULL);
	return cache;
}

STEP void make_tree(void)
{
	struct branch **all = make((ENTRIES + 1) * sizeof(struct branch *));

	for (int i = 1; i <= ENTRIES; i++) {
		all[i] = make(sizeof **all);
		all[i]->up = all[i / 2];
		if (i > 1)
			*(i % 2 ? &all[i / 2]->right : &all[i / 2]->left) = all[i];
	}
	tree = all[1];
	at_fork = all[5];
	at_leaf = all[ENTRIES - 100];
	explicit_bzero(all, (ENTRIES + 1) * sizeof(struct branch *));
	free(all);
}

STEP void make_arrays(void)
{
	club = make(sizeof *club);
	club->members = make(ENTRIES * sizeof(struct member *));
	accounts = make_list(true, NULL);
	connections = make(ENTRIES * sizeof *connections);
	texts = make(ENTRIES * sizeof *texts);
	by_id = make(ENTRIES * sizeof(struct entry *));
	by_name = make(ENTRIES * sizeof(struct entry *));
	by_hash = make(ENTRIES * sizeof(struct entry *));
	for (int i = 0; i < ENTRIES; i++) {
		club->members[i] = make(sizeof(struct member));
		club->members[i]->club = club;
		texts[i] = make(64);
		connections[i] = make(sizeof(struct entry *));
		*connections[i] = skip(accounts, i % 10 * 10);
		by_id[i] = by_name[i] = make(sizeof(struct entry));
	}
	at_member = club->members[7];
	in_text = texts[7] + 5;
	by_age = make_list(true, by_hash);
}

STEP void make_lists(void)
{
	tokenised = make_cache();
	CHECK(strtok(strcpy(tokenised->table->entries->line, "key value"), " "));
	nested = make_cache();
	client = make(sizeof(struct cache *));
	*client = nested;
	at_start = nested->table->entries;
	in_double = skip(doubly = make_list(true, NULL), ENTRIES / 2);
	in_single = skip(singly = make_list(false, NULL), 2);
	last_used = skip(appended = make_list(true, NULL), ENTRIES - 1);
}

/* With a word of an earlier block left past its end. */
STEP struct note *make_note(void *stale)
{
	void *volatile *words = make(sizeof(struct note) + sizeof(void *));

	words[2] = stale;
	return (struct note *)words;
}

STEP void leave_stale_words(void)
{
	documents = make(2 * sizeof *documents);
	documents[0] = make(500);
	littered = make_note(documents[0]);
	only_holder = make_note(declare("forsaken", make(700), 700));
	SAY("document %p\n", (void *)documents[0]);
}

/* The program keeps only the newest, from which the C library's list leads to the others. */
STEP void open_files(void)
{
	for (int i = 0; i <= FILES; i++)
		CHECK((log_file = fopen("/dev/null", "r")));
}

int main(void)
{
	struct cache *volatile local = make_cache();

	in_local = skip(local->table->entries, 10);
	make_lists();
	make_tree();
	make_arrays();
	open_files();
	leave_stale_words();
	SAY("single %p\n", (void *)in_single);
	ready();
	return local ? verdict() : 1;
}
