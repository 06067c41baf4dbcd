/* A profile for pprof. */
#include <inttypes.h>
#include <jansson.h>
#include <pprof.pb-c.h>
#include <string.h>
#include <zlib.h>

#include "base/util.h"
#include "cli/output/label.h"
#include "cli/output/status.h"
#include "cli/show/formats/formats.h"

enum {
	MAPPING_ID = 1,
	FIXED_STRINGS = 8, /* at least those that name no frame and no note */
	GZIP_WINDOW = MAX_WBITS + 16,
	DEFAULT_MEMORY_LEVEL = 8,
};

struct builder {
	Pprof__Profile profile;
	json_t *strings;   /* the index of each */
	json_t *functions; /* the id of each */
	json_t *locations; /* likewise */
	struct copies owned;
};

static void *allocate(struct builder *builder, size_t count, size_t size)
{
	return copies_own(&builder->owned, calloc(count + 1, size));
}

/* A message of protobuf-c, with its defaults. */
static void *new_message(struct builder *builder, const ProtobufCMessageDescriptor *kind)
{
	void *message = copies_own(&builder->owned, malloc(kind->sizeof_message));

	protobuf_c_message_init(kind, message);
	return message;
}

static int64_t string_index(struct builder *builder, const char *text)
{
	Pprof__Profile *profile = &builder->profile;
	const json_t *known = json_object_get(builder->strings, text);
	json_int_t index = (json_int_t)profile->n_strings;

	if (known)
		return json_integer_value(known);
	profile->strings[profile->n_strings++] = copies_own(&builder->owned, strdup(text));
	need_memory(json_object_set_new_nocheck(builder->strings, text, json_integer(index)) == 0);
	return index;
}

/* Gives the id that `ids` has for `key`. If there is none, that is 0, and it now has `next`. */
static uint64_t known_id(json_t *ids, const char *key, uint64_t next)
{
	const json_t *known = json_object_get(ids, key);

	if (!known)
		need_memory(json_object_set_new_nocheck(ids, key, json_integer((json_int_t)next)) ==
			    0);
	return (uint64_t)json_integer_value(known);
}

static uint64_t function_id(struct builder *builder, const struct profile_frame *frame)
{
	Pprof__Profile *profile = &builder->profile;
	const char *file = frame->file ? frame->file : "";
	RS_AUTO_FREE char *key = formatted("%s\n%s", frame->name, file);
	uint64_t id = known_id(builder->functions, key, profile->n_functions + 1);

	if (id)
		return id;
	Pprof__Function *function = new_message(builder, &pprof__function__descriptor);

	function->name = string_index(builder, frame->name);
	function->file = string_index(builder, file);
	profile->functions[profile->n_functions++] = function;
	return function->id = profile->n_functions;
}

static uint64_t location_id(struct builder *builder, const struct profile_frame *frame)
{
	Pprof__Profile *profile = &builder->profile;
	uint64_t function = function_id(builder, frame);
	RS_AUTO_FREE char *key = formatted("%" PRIu64 ":%" PRIu32, function, frame->line);
	uint64_t id = known_id(builder->locations, key, profile->n_locations + 1);

	if (id)
		return id;
	Pprof__Location *location = new_message(builder, &pprof__location__descriptor);

	location->mapping = MAPPING_ID;
	location->n_lines = 1;
	location->lines = allocate(builder, 1, sizeof(void *));
	location->lines[0] = new_message(builder, &pprof__line__descriptor);
	location->lines[0]->function = function;
	location->lines[0]->line = frame->line;
	profile->locations[profile->n_locations++] = location;
	return location->id = profile->n_locations;
}

static void add_sample(struct builder *builder, const struct profile_frame *last)
{
	Pprof__Sample *sample = new_message(builder, &pprof__sample__descriptor);

	sample->locations = allocate(builder, last->depth, sizeof *sample->locations);
	for (const struct profile_frame *frame = last; frame; frame = frame->parent)
		sample->locations[sample->n_locations++] = location_id(builder, frame);
	sample->n_values = 2;
	sample->values = allocate(builder, sample->n_values, sizeof *sample->values);
	sample->values[0] = (int64_t)last->blocks;
	sample->values[1] = (int64_t)last->bytes;
	builder->profile.samples[builder->profile.n_samples++] = sample;
}

static void add_measure(struct builder *builder, const char *name, const char *unit)
{
	Pprof__Measure *measure = new_message(builder, &pprof__measure__descriptor);

	measure->name = string_index(builder, name);
	measure->unit = string_index(builder, unit);
	builder->profile.measures[builder->profile.n_measures++] = measure;
}

static void add_program(struct builder *builder, const char *name)
{
	Pprof__Mapping *mapping = new_message(builder, &pprof__mapping__descriptor);

	mapping->id = MAPPING_ID;
	mapping->name = string_index(builder, copies_own(&builder->owned, label_of(name)));
	mapping->has_functions = true;
	builder->profile.mappings[builder->profile.n_mappings++] = mapping;
}

static void add_comment(struct builder *builder, const char *text)
{
	int64_t index = string_index(builder, copies_own(&builder->owned, label_of(text)));

	builder->profile.comments[builder->profile.n_comments++] = index;
}

static void make_room(struct builder *builder, size_t frames, size_t comments)
{
	Pprof__Profile *profile = &builder->profile;

	profile->measures = allocate(builder, 2, sizeof(void *));
	profile->mappings = allocate(builder, 1, sizeof(void *));
	profile->samples = allocate(builder, frames, sizeof(void *));
	profile->locations = allocate(builder, frames, sizeof(void *));
	profile->functions = allocate(builder, frames, sizeof(void *));
	profile->strings = allocate(builder, FIXED_STRINGS + 2 * frames + comments, sizeof(void *));
	profile->comments = allocate(builder, comments, sizeof *profile->comments);
}

static void build(struct builder *builder, const struct profile *from)
{
	make_room(builder, from->count, from->notes->count + 1);
	string_index(builder, "");
	add_measure(builder, "blocks", "count");
	add_measure(builder, "bytes", "bytes");
	add_program(builder, from->summary->name);
	builder->profile.time_ns = (int64_t)(from->summary->captured_at_us * 1000);
	if (!from->summary->complete)
		add_comment(builder, "This profile is incomplete:");
	for (size_t i = 0; i < from->notes->count; i++)
		add_comment(builder, from->notes->at[i].message);
	for (size_t i = 0; i < from->count; i++)
		if (from->at[i].blocks > 0)
			add_sample(builder, &from->at[i]);
}

static void write_gzip(FILE *stream, uint8_t *bytes, size_t size)
{
	z_stream zip = { 0 };
	uint8_t piece[BUFSIZ];
	int rc = deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
			      DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	zip.next_in = bytes;
	while (rc == Z_OK) {
		uInt more = (uInt)rs_min(size, RS_MIB - zip.avail_in);

		zip.avail_in += more;
		size -= more;
		zip.next_out = piece;
		zip.avail_out = sizeof piece;
		rc = deflate(&zip, size ? Z_NO_FLUSH : Z_FINISH);
		fwrite(piece, 1, sizeof piece - zip.avail_out, stream);
	}
	need_memory(rc == Z_STREAM_END);
	deflateEnd(&zip);
}

void write_pprof(FILE *stream, const struct profile *from)
{
	struct builder builder = { .profile = PPROF__PROFILE__INIT,
				   .strings = must_get(json_object()),
				   .functions = must_get(json_object()),
				   .locations = must_get(json_object()) };

	build(&builder, from);
	uint8_t *packed = allocate(&builder, pprof__profile__get_packed_size(&builder.profile), 1);

	write_gzip(stream, packed, pprof__profile__pack(&builder.profile, packed));
	copies_free(&builder.owned);
	json_decref(builder.strings);
	json_decref(builder.functions);
	json_decref(builder.locations);
}
