/* A module for redis-server, whose command `greet NAME` loses its buffer for one name in ten.
 * Debian has no header for modules, so this declares the few calls that it makes. */
#include <stdio.h>

enum {
	GREETING_SIZE = 100
};

/* What the server passes to a module begins with this. */
struct context {
	int (*look_up)(const char *name, void *function);
};

typedef int handler(struct context *context, void **words, int count);

int RedisModule_OnLoad(struct context *context, void **words, int count);

static struct {
	void (*describe)(struct context *context, const char *name, int version, int interface);
	int (*add_command)(struct context *context, const char *name, handler *run,
			   const char *flags, int first_key, int last_key, int key_step);
	void *(*allocate)(size_t size);
	void (*free)(void *block);
	const char *(*text_of)(void *word, size_t *length);
	int (*reply)(struct context *context, const char *text);
} redis;

static int greet(struct context *context, void **words, int count)
{
	size_t length;
	const char *name = redis.text_of(words[count - 1], &length);
	char *greeting = redis.allocate(GREETING_SIZE); /* the leak */

	snprintf(greeting, GREETING_SIZE, "hello %s", name);
	if (length == 0 || name[length - 1] == '7')
		return redis.reply(context, "go away");
	int status = redis.reply(context, greeting);

	redis.free(greeting);
	return status;
}

int RedisModule_OnLoad(struct context *context, void **words, int count)
{
	(void)words;
	(void)count;
	if (context->look_up("RedisModule_SetModuleAttribs", &redis.describe) ||
	    context->look_up("RedisModule_CreateCommand", &redis.add_command) ||
	    context->look_up("RedisModule_Alloc", &redis.allocate) ||
	    context->look_up("RedisModule_Free", &redis.free) ||
	    context->look_up("RedisModule_StringPtrLen", &redis.text_of) ||
	    context->look_up("RedisModule_ReplyWithSimpleString", &redis.reply))
		return 1;
	redis.describe(context, "leaky", 1, 1);
	return redis.add_command(context, "greet", greet, "", 0, 0, 0);
}
