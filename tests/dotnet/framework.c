/* The decoders on the real framework's ReadyToRun images. Their compiler says several things twice,
 * in different formats, and these must agree. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/util.h"
#include "libclr/formats/elements.h"
#include "libclr/formats/gcrefmap.h"
#include "libclr/formats/metadata_tables.h"
#include "libclr/formats/r2r_names.h"
#include "libclr/formats/signature.h"
#include "tests/encoders/gc_listing.h"
#include "tests/encoders/own_input.h"
#include "tests/support/test.h"

#define CORELIB "System.Private.CoreLib.dll"

enum {
	BASE_COLUMN = 3 /* of a TypeDef */
};

enum type_kind {
	KIND_CLASS, /* or an interface */
	KIND_STRUCT,
	KIND_ENUM,
};

struct assembly {
	struct rs_cursor file;
	struct rs_pe pe;
	struct rs_r2r r2r;
	struct rs_metadata metadata;
};

struct counts {
	size_t images, methods, slots, safe_points, ranges, stack_arguments;
	size_t import_sections, cells, references, signatures;
};

#define assert_decoded(call) assert_int_equal(call, RS_DECODED)

static void free_paths(void *paths)
{
	globfree(paths);
}

static const glob_t *find_images(const char *pattern)
{
	const char *root = getenv("DOTNET");
	glob_t *paths = allocate(sizeof *paths);

	assert_non_null(root);
	assert_int_equal(glob(format("%s/shared/Microsoft.NETCore.App/10.*/%s", root, pattern), 0,
			      NULL, paths),
			 0);
	return defer(free_paths, paths);
}

static void unmap(void *file)
{
	munmap((void *)((struct rs_cursor *)file)->at, ((struct rs_cursor *)file)->left);
}

/* NULL for one without code. */
static const struct assembly *open_assembly(const char *path)
{
	struct assembly *assembly = allocate(sizeof *assembly);
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	enum rs_decoded result;
	struct stat status;

	assert_int_equal(fstat(fd, &status), 0);
	assembly->file =
		rs_cursor_over(mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
			       (size_t)status.st_size);
	assert_ptr_not_equal(assembly->file.at, MAP_FAILED);
	defer(unmap, &assembly->file);
	assert_decoded(rs_pe_open(&assembly->pe, input_over(&assembly->file), 0, RS_PE_FILE));
	assert_decoded(rs_metadata_open(&assembly->metadata, &assembly->pe));
	result = rs_r2r_open(&assembly->r2r, &assembly->pe);
	if (result == RS_DECODE_ABSENT)
		return NULL;
	assert_decoded(result);
	assert_int_equal(assembly->r2r.gcinfo_version, RS_GCINFO_VERSION);
	return assembly;
}

/* Of a TypeDef, by the name of its base type. */
static enum rs_decoded kind_of(const struct rs_metadata *metadata, uint32_t token,
			       enum type_kind *kind)
{
	char own[sizeof "System.ValueType" + 1], base[sizeof own];
	struct rs_metadata_row row;
	enum rs_decoded result = token >> 24 == RS_TOKEN_TYPE_DEF >> 24
					 ? rs_metadata_read_row(metadata, token, &row)
					 : RS_DECODE_ABSENT;

	*kind = KIND_CLASS;
	if (result != RS_DECODED)
		return result;
	result = rs_metadata_type_name(metadata, rs_type_token(row.cells[BASE_COLUMN]), base,
				       sizeof base);
	if (result == RS_DECODE_ABSENT) /* it has no base, or a generic one */
		return RS_DECODED;
	if (strcmp(base, "System.Enum") == 0)
		*kind = KIND_ENUM;
	if (strcmp(base, "System.ValueType") != 0)
		return result;
	result = rs_metadata_type_name(metadata, token, own, sizeof own);
	*kind = strcmp(own, "System.Enum") == 0 ? KIND_CLASS : KIND_STRUCT;
	return result;
}

static bool describe_enum(void *metadata, const struct rs_type_question *question,
			  struct rs_value_layout *layout)
{
	enum type_kind kind;

	layout->size = 4;
	return question->form == RS_FORM_VALUE_TYPE &&
	       kind_of(metadata, question->token, &kind) == RS_DECODED && kind == KIND_ENUM;
}

/* Of a method that is not generic. False if that takes the layout of a struct. */
static bool arguments_by_signature(const struct assembly *assembly, uint32_t token,
				   struct rs_arguments *arguments)
{
	const struct rs_metadata *metadata = &assembly->metadata;
	struct rs_call call = { .input = metadata->input,
				.describe = describe_enum,
				.context = (void *)metadata };
	char name[RS_METADATA_NAME_SIZE];
	enum type_kind kind;
	enum rs_decoded result;
	uint32_t type;

	assert_decoded(rs_metadata_signature(metadata, token, &call.signature));
	assert_decoded(rs_metadata_method_owner(metadata, token, &type));
	assert_decoded(kind_of(metadata, type, &kind));
	assert_decoded(rs_metadata_method_name(metadata, token, name, sizeof name));
	call.this_is_interior = kind != KIND_CLASS;
	call.without_this = strcmp(name, "System.String..ctor") == 0;
	result = rs_signature_arguments(&call, arguments);
	assert_true(result == RS_DECODED || result == RS_DECODE_CANNOT_TELL);
	return result == RS_DECODED;
}

/* In bytes below the caller's SP, by the unwind codes. */
struct frame {
	int64_t saved; /* the return address and the pushed registers */
	int64_t size;
};

static struct frame frame_of(const struct rs_pe *pe, const struct rs_r2r_function *function)
{
	enum {
		PUSH,
		LARGE_ALLOCATION,
		SMALL_ALLOCATION
	};
	struct rs_bits bits = rs_pe_bits(pe, function->unwind_info);
	uint32_t codes = rs_bits_read(&bits, 32) >> 16 & 0xff;
	int64_t saved = 8, allocated = 0;

	while (rs_bits_byte(&bits) < 4 + 2 * codes) {
		uint32_t code = rs_bits_read(&bits, 16), operation = code >> 8 & 15,
			 info = code >> 12;

		assert_decoded(bits.result);
		if (operation == PUSH)
			saved += 8;
		else if (operation == SMALL_ALLOCATION)
			allocated += 8 * info + 8;
		else if (operation == LARGE_ALLOCATION)
			allocated += info ? rs_bits_read(&bits, 32) : 8 * rs_bits_read(&bits, 16);
		else /* it sets the frame register */
			rs_bits_skip_bytes(&bits, operation == 3 ? 0 : 4);
	}
	return (struct frame){ saved, saved + allocated };
}

static bool passes_reference_at(const struct rs_arguments *arguments, int64_t offset)
{
	for (uint32_t i = 0; i < arguments->count; i++)
		if (arguments->at[i].offset == RS_TRANSITION_STACK + offset)
			return true;
	return false;
}

/* A slot is a local, or an argument that the caller passed on the stack. */
static void check_slot(const struct rs_gc_slot *slot, struct frame frame,
		       const struct rs_arguments *arguments, struct counts *counts)
{
	const int64_t bases[] = {
		[RS_GC_CALLER_SP] = 0, [RS_GC_SP] = -frame.size, [RS_GC_FRAME_REGISTER] = -16
	};
	int64_t offset;

	counts->slots++;
	if (slot->base == RS_GC_IN_REGISTER)
		return;
	offset = bases[slot->base] + slot->offset;
	if (offset < 0) {
		assert_in_range(-offset, frame.saved + 8, frame.size);
	} else if (arguments) {
		assert_true(passes_reference_at(arguments, offset));
		counts->stack_arguments++;
	} else {
		assert_in_range(offset, 0, 4096);
	}
}

static bool follows_call(const struct rs_pe *pe, uint32_t rva)
{
	uint8_t code[7];

	assert_decoded(rs_pe_copy(pe, rva - (uint32_t)sizeof code, code, sizeof code));
	for (size_t i = 0; i + 1 < sizeof code; i++)
		if (code[i] == 0xff && (code[i + 1] >> 3 & 7) == 2)
			return true;
	return code[2] == 0xe8;
}

static void check_method(const struct assembly *assembly, const struct rs_r2r_method *method,
			 uint32_t last_funclet, struct counts *counts)
{
	struct rs_gc_listing listing = { 0 };
	struct rs_gc_slots slots = { 0 };
	struct rs_r2r_function body, last;
	struct rs_arguments arguments;
	struct rs_gcinfo info;
	uint64_t address;
	uint32_t index;
	bool known =
		!method->signature && arguments_by_signature(assembly, method->token, &arguments);

	assert_decoded(rs_function_table_get(&assembly->r2r.table, method->function, &body));
	assert_decoded(rs_function_table_get(&assembly->r2r.table, last_funclet, &last));
	assert_decoded(rs_function_table_find(&assembly->r2r.table, last.end - 1, &index,
					      &(struct rs_r2r_function){ 0 }));
	assert_int_equal(index, last_funclet);
	assert_decoded(rs_r2r_gcinfo(&assembly->r2r, &body, &address));
	assert_decoded(rs_gcinfo_open(&info, assembly->pe.input, address));
	assert_int_equal(info.code_length, last.end - body.begin);

	assert_decoded(rs_gcinfo_slots(&info, &slots));
	for (size_t i = 0; i < slots.count; i++)
		check_slot(&slots.at[i], frame_of(&assembly->pe, &body), known ? &arguments : NULL,
			   counts);
	assert_decoded(rs_gcinfo_list(&info, &listing));
	assert_true(listing_agrees_with_frames(&info, &listing));
	for (size_t i = 0; i < listing.count; i++)
		if (listing.at[i].kind == RS_GC_AT_SAFE_POINT)
			assert_true(follows_call(&assembly->pe, body.begin + listing.at[i].offset));
	counts->methods++;
	counts->safe_points += info.safe_points;
	counts->ranges += info.ranges;
	rs_array_free(&slots);
	rs_array_free(&listing);
}

static void check_methods(const struct assembly *assembly, struct counts *counts)
{
	struct rs_r2r_methods methods = { 0 };

	assert_decoded(rs_r2r_methods(&assembly->r2r, &methods));
	for (size_t i = 0; i < methods.count; i++) {
		uint32_t end = i + 1 < methods.count ? methods.at[i + 1].function
						     : assembly->r2r.table.count;
		struct rs_r2r_method found;
		char name[RS_METADATA_NAME_SIZE];

		assert_decoded(rs_r2r_method_of(&assembly->r2r, &methods, end - 1, &found));
		assert_int_equal(found.function, methods.at[i].function);
		assert_int_equal(rs_r2r_method_name(&assembly->r2r, &assembly->metadata, &found,
						    name, sizeof name),
				 found.token ? RS_DECODED : RS_DECODE_ABSENT);
		check_method(assembly, &methods.at[i], end - 1, counts);
	}
	rs_array_free(&methods);
}

/* The MethodDef that a cell calls, if it says so in the simplest way. */
static uint32_t callee_of(const struct rs_pe *pe, const struct rs_r2r_imports *imports,
			  uint32_t cell)
{
	enum {
		METHOD_ENTRY_BY_DEF = 0x14,
		VIRTUAL_ENTRY_BY_DEF = 0x17
	};
	uint32_t signature, kind;
	struct rs_bits bits;

	assert_decoded(
		rs_pe_copy(pe, imports->signatures + 4 * cell, &signature, sizeof signature));
	bits = rs_pe_bits(pe, signature);
	kind = rs_bits_read(&bits, 8);
	return kind == METHOD_ENTRY_BY_DEF || kind == VIRTUAL_ENTRY_BY_DEF
		       ? RS_TOKEN_METHOD_DEF | rs_read_compressed(&bits)
		       : 0;
}

static void check_cell(const struct assembly *assembly, const struct rs_r2r_imports *imports,
		       uint32_t cell, struct counts *counts)
{
	uint32_t callee = callee_of(&assembly->pe, imports, cell);
	struct rs_arguments by_map, by_signature;
	uint64_t address;

	assert_decoded(rs_gcrefmap_find(&assembly->r2r, imports->cells.rva + 8 * cell, &address));
	assert_decoded(rs_gcrefmap_decode(assembly->pe.input, address, &by_map));
	counts->cells++;
	counts->references += by_map.count;
	if (!callee || !arguments_by_signature(assembly, callee, &by_signature))
		return;
	assert_int_equal(by_map.count, by_signature.count);
	for (uint32_t i = 0; i < by_map.count; i++) {
		uint32_t same = 0;

		for (uint32_t j = 0; j < by_map.count; j++)
			same += by_map.at[i].offset == by_signature.at[j].offset &&
				by_map.at[i].kind == by_signature.at[j].kind;
		assert_int_equal(same, 1);
	}
	counts->signatures++;
}

static void check_imports(const struct assembly *assembly, struct counts *counts)
{
	for (uint32_t i = 0; i < assembly->r2r.import_section_count; i++) {
		struct rs_r2r_imports imports;
		uint64_t address;

		assert_decoded(rs_r2r_imports(&assembly->r2r, i, &imports));
		counts->import_sections++;
		if (!imports.gcrefmaps && imports.cells.size > 0)
			assert_int_equal(
				rs_gcrefmap_find(&assembly->r2r, imports.cells.rva, &address),
				RS_DECODE_ABSENT);
		for (uint32_t cell = 0; imports.gcrefmaps && cell < imports.cells.size / 8; cell++)
			check_cell(assembly, &imports, cell, counts);
	}
}

static struct counts check_images(const char *pattern,
				  void (*check)(const struct assembly *, struct counts *))
{
	const glob_t *paths = find_images(pattern);
	struct counts counts = { 0 };

	for (size_t i = 0; i < paths->gl_pathc; i++) {
		const struct assembly *assembly = open_assembly(paths->gl_pathv[i]);

		if (assembly) {
			check(assembly, &counts);
			counts.images++;
		}
	}
	return counts;
}

static void slots_lie_within_their_frames(void **pattern)
{
	struct counts counts = check_images(*pattern, check_methods);

	print_message("%zu images: %zu methods, %zu safe points, %zu ranges, %zu slots; "
		      "%zu stack arguments agree with signatures\n",
		      counts.images, counts.methods, counts.safe_points, counts.ranges,
		      counts.slots, counts.stack_arguments);
	assert_true(counts.methods > 10000 && counts.ranges > 1000 && counts.stack_arguments > 100);
}

static void gcrefmaps_agree_with_signatures(void **pattern)
{
	struct counts counts = check_images(*pattern, check_imports);

	print_message("%zu images: %zu import sections, %zu maps, %zu entries; "
		      "%zu maps agree with signatures\n",
		      counts.images, counts.import_sections, counts.cells, counts.references,
		      counts.signatures);
	assert_true(counts.cells > 10000 && counts.signatures > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test_with("corelib_gc_info", slots_lie_within_their_frames, CORELIB),
		live_test_with("corelib_gcrefmaps", gcrefmaps_agree_with_signatures, CORELIB),
		live_test_with("framework_gc_info", slots_lie_within_their_frames, "*.dll"),
		live_test_with("framework_gcrefmaps", gcrefmaps_agree_with_signatures, "*.dll"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
