/* The contract: a JSON text in which the runtime describes its own structures. */
#include <jansson.h>
#include <string.h>

#include "libclr/formats/gcinfo.h"
#include "libclr/runtime.h"

enum {
	LONGEST_TEXT = 256 * 1024,
	LARGEST_OFFSET = 1 << 16
};

struct header {
	char magic[8];
	uint32_t flags;
	uint32_t text_size;
	uint64_t text;
	uint32_t pointer_count;
	uint32_t padding;
	uint64_t pointers;
};

/* The member "!" is a structure's size. */
static const struct field {
	const char *type, *member;
	uint32_t width;
} fields[RS_CLR_FIELDS] = {
	[RS_CLR_STORE_FIRST] = { "ThreadStore", "FirstThreadLink", 8 },
	[RS_CLR_THREAD_STATE] = { "Thread", "State", 4 },
	[RS_CLR_THREAD_OS_ID] = { "Thread", "OSId", 4 },
	[RS_CLR_THREAD_COOPERATIVE] = { "Thread", "PreemptiveGCDisabled", 4 },
	[RS_CLR_THREAD_FRAME] = { "Thread", "Frame", 8 },
	[RS_CLR_THREAD_EXCEPTION] = { "Thread", "ExceptionTracker", 8 },
	[RS_CLR_THREAD_LINK] = { "Thread", "LinkNext", 8 },
	[RS_CLR_THREAD_STATICS] = { "Thread", "ThreadLocalDataPtr", 8 },
	[RS_CLR_THREAD_LOCALS] = { "Thread", "RuntimeThreadLocals", 8 },
	[RS_CLR_LOCALS_CONTEXT] = { "RuntimeThreadLocals", "AllocContext", 0 },
	[RS_CLR_CONTEXT_OF_COLLECTOR] = { "EEAllocContext", "GCAllocationContext", 0 },
	[RS_CLR_CONTEXT_NEXT] = { "GCAllocContext", "Pointer", 8 },
	[RS_CLR_CONTEXT_LIMIT] = { "GCAllocContext", "Limit", 8 },
	[RS_CLR_STATICS_ARRAY] = { "ThreadLocalData", "NonCollectibleTlsArrayData", 8 },
	[RS_CLR_STATICS_COUNT] = { "ThreadLocalData", "NonCollectibleTlsDataCount", 4 },
	[RS_CLR_EXCEPTION_PREVIOUS] = { "ExceptionInfo", "PreviousNestedInfo", 8 },

	[RS_CLR_FRAME_NEXT] = { "Frame", "Next", 8 },
	[RS_CLR_CALL_SP] = { "InlinedCallFrame", "CallSiteSP", 8 },
	[RS_CLR_CALL_PC] = { "InlinedCallFrame", "CallerReturnAddress", 8 },
	[RS_CLR_CALL_FP] = { "InlinedCallFrame", "CalleeSavedFP", 8 },
	[RS_CLR_THROW_CONTEXT] = { "SoftwareExceptionFrame", "TargetContext", 0 },
	[RS_CLR_FAULT_CONTEXT] = { "FaultingExceptionFrame", "TargetContext", 0 },
	[RS_CLR_RESUMABLE_CONTEXT] = { "ResumableFrame", "TargetContextPtr", 8 },
	[RS_CLR_HIJACK_PC] = { "HijackFrame", "ReturnAddress", 8 },
	[RS_CLR_HIJACK_ARGUMENTS] = { "HijackFrame", "HijackArgsPtr", 8 },
	[RS_CLR_HIJACK_SAVED] = { "HijackArgs", "CalleeSavedRegisters", 0 },
	[RS_CLR_HIJACK_SIZE] = { "HijackArgs", "!", 0 },
	[RS_CLR_TRANSITION_BLOCK] = { "FramedMethodFrame", "TransitionBlockPtr", 8 },
	[RS_CLR_TRANSITION_SAVED] = { "TransitionBlock", "CalleeSavedRegisters", 0 },
	[RS_CLR_TRANSITION_PC] = { "TransitionBlock", "ReturnAddress", 8 },
	[RS_CLR_TRANSITION_SIZE] = { "TransitionBlock", "!", 0 },
#define SAVED(name)                             \
	{                                       \
		"CalleeSavedRegisters", name, 8 \
	}
	[RS_CLR_FIRST_SAVED] = RS_CLR_SAVED_NAMES(SAVED),

	[RS_CLR_CODE_MAP_TOP] = { "RangeSectionMap", "TopLevelData", 0 },
	[RS_CLR_FRAGMENT_NEXT] = { "RangeSectionFragment", "Next", 8 },
	[RS_CLR_FRAGMENT_BEGIN] = { "RangeSectionFragment", "RangeBegin", 8 },
	[RS_CLR_FRAGMENT_END] = { "RangeSectionFragment", "RangeEndOpen", 8 },
	[RS_CLR_FRAGMENT_SECTION] = { "RangeSectionFragment", "RangeSection", 8 },
	[RS_CLR_SECTION_BEGIN] = { "RangeSection", "RangeBegin", 8 },
	[RS_CLR_SECTION_FLAGS] = { "RangeSection", "Flags", 4 },
	[RS_CLR_SECTION_HEAP] = { "RangeSection", "HeapList", 8 },
	[RS_CLR_SECTION_MODULE] = { "RangeSection", "R2RModule", 8 },
	[RS_CLR_HEAP_START] = { "CodeHeapListNode", "StartAddress", 8 },
	[RS_CLR_HEAP_END] = { "CodeHeapListNode", "EndAddress", 8 },
	[RS_CLR_HEAP_MAP_BASE] = { "CodeHeapListNode", "MapBase", 8 },
	[RS_CLR_HEAP_MAP] = { "CodeHeapListNode", "HeaderMap", 8 },
	[RS_CLR_HEADER_METHOD] = { "RealCodeHeader", "MethodDesc", 8 },
	[RS_CLR_HEADER_GCINFO] = { "RealCodeHeader", "GCInfo", 8 },
	[RS_CLR_HEADER_FUNCTION_COUNT] = { "RealCodeHeader", "NumUnwindInfos", 4 },
	[RS_CLR_HEADER_FUNCTIONS] = { "RealCodeHeader", "UnwindInfos", 0 },
	[RS_CLR_R2R_COMPOSITE] = { "ReadyToRunInfo", "CompositeInfo", 8 },
	[RS_CLR_R2R_FUNCTION_COUNT] = { "ReadyToRunInfo", "NumRuntimeFunctions", 4 },
	[RS_CLR_R2R_FUNCTIONS] = { "ReadyToRunInfo", "RuntimeFunctions", 8 },
	[RS_CLR_R2R_COLD_COUNT] = { "ReadyToRunInfo", "NumHotColdMap", 4 },
	[RS_CLR_R2R_COLD_MAP] = { "ReadyToRunInfo", "HotColdMap", 8 },
	[RS_CLR_R2R_ENTRY_POINTS] = { "ReadyToRunInfo", "EntryPointToMethodDescMap", 0 },
	[RS_CLR_HASH_BUCKETS] = { "HashMap", "Buckets", 8 },
	[RS_CLR_BUCKET_KEYS] = { "Bucket", "Keys", 0 },
	[RS_CLR_BUCKET_VALUES] = { "Bucket", "Values", 0 },
	[RS_CLR_BUCKET_SIZE] = { "Bucket", "!", 0 },

	[RS_CLR_DOMAIN_ASSEMBLIES] = { "AppDomain", "DomainAssemblyList", 0 },
	[RS_CLR_LIST_COUNT] = { "ArrayListBase", "Count", 4 },
	[RS_CLR_LIST_FIRST] = { "ArrayListBase", "FirstBlock", 0 },
	[RS_CLR_BLOCK_NEXT] = { "ArrayListBlock", "Next", 8 },
	[RS_CLR_BLOCK_COUNT] = { "ArrayListBlock", "Size", 4 },
	[RS_CLR_BLOCK_ITEMS] = { "ArrayListBlock", "ArrayStart", 0 },
	[RS_CLR_ASSEMBLY_MODULE] = { "Assembly", "Module", 8 },
	[RS_CLR_ASSEMBLY_COLLECTIBLE] = { "Assembly", "IsCollectible", 1 },
	[RS_CLR_ALLOCATOR_STUB_HEAP] = { "LoaderAllocator", "StubHeap", 8 },
	[RS_CLR_MODULE_ASSEMBLY] = { "Module", "Assembly", 8 },
	[RS_CLR_MODULE_ALLOCATOR] = { "Module", "LoaderAllocator", 8 },
	[RS_CLR_MODULE_FILE] = { "Module", "PEAssembly", 8 },
	[RS_CLR_MODULE_R2R] = { "Module", "ReadyToRunInfo", 8 },
	[RS_CLR_MODULE_TYPE_DEFS] = { "Module", "TypeDefToMethodTableMap", 0 },
	[RS_CLR_MODULE_TYPE_REFS] = { "Module", "TypeRefToMethodTableMap", 0 },
	[RS_CLR_MODULE_INSTANTIATIONS] = { "Module", "AvailableTypeParams", 8 },
	[RS_CLR_TYPE_TABLE_BUCKETS] = { "EETypeHashTable", "Buckets", 8 },
	[RS_CLR_TYPE_ENTRY_VALUE] = { "EETypeHashTable", "VolatileEntryValue", 8 },
	[RS_CLR_TYPE_ENTRY_NEXT] = { "EETypeHashTable", "VolatileEntryNextEntry", 8 },
	[RS_CLR_LOOKUP_NEXT] = { "ModuleLookupMap", "Next", 8 },
	[RS_CLR_LOOKUP_ITEMS] = { "ModuleLookupMap", "TableData", 8 },
	[RS_CLR_LOOKUP_COUNT] = { "ModuleLookupMap", "Count", 4 },
	[RS_CLR_FILE_IMAGE] = { "PEAssembly", "PEImage", 8 },
	[RS_CLR_IMAGE_LAYOUT] = { "PEImage", "LoadedImageLayout", 8 },
	[RS_CLR_LAYOUT_BASE] = { "PEImageLayout", "Base", 8 },
	[RS_CLR_LAYOUT_LENGTH] = { "PEImageLayout", "Size", 4 },
	[RS_CLR_LAYOUT_FLAGS] = { "PEImageLayout", "Flags", 4 },

	[RS_CLR_TYPE_FLAGS] = { "MethodTable", "MTFlags", 4 },
	[RS_CLR_TYPE_BASE_BYTES] = { "MethodTable", "BaseSize", 4 },
	[RS_CLR_TYPE_FLAGS2] = { "MethodTable", "MTFlags2", 4 },
	[RS_CLR_TYPE_CLASS] = { "MethodTable", "EEClassOrCanonMT", 8 },
	[RS_CLR_TYPE_MODULE] = { "MethodTable", "Module", 8 },
	[RS_CLR_TYPE_PARENT] = { "MethodTable", "ParentMethodTable", 8 },
	[RS_CLR_TYPE_INSTANCE] = { "MethodTable", "PerInstInfo", 8 },
	[RS_CLR_TYPE_AUXILIARY] = { "MethodTable", "AuxiliaryData", 8 },
	[RS_CLR_AUXILIARY_LOADER] = { "MethodTableAuxiliaryData", "LoaderModule", 8 },
	[RS_CLR_CLASS_TYPE] = { "EEClass", "MethodTable", 8 },
	[RS_CLR_CLASS_CHUNKS] = { "EEClass", "MethodDescChunk", 8 },
	[RS_CLR_CLASS_ELEMENT_TYPE] = { "EEClass", "InternalCorElementType", 1 },
	[RS_CLR_CLASS_RANK] = { "ArrayClass", "Rank", 1 },
	[RS_CLR_CLASS_FIELDS] = { "EEClass", "FieldDescList", 8 },
	[RS_CLR_CLASS_INSTANCE_FIELDS] = { "EEClass", "NumInstanceFields", 2 },
	[RS_CLR_CLASS_STATIC_FIELDS] = { "EEClass", "NumStaticFields", 2 },
	[RS_CLR_BASE_OF_REFERENCES] = { "DynamicStaticsInfo", "GCStatics", 8 },
	[RS_CLR_BASE_OF_NUMBERS] = { "DynamicStaticsInfo", "NonGCStatics", 8 },
	[RS_CLR_BASES_SIZE] = { "DynamicStaticsInfo", "!", 0 },
	[RS_CLR_THREAD_INDEX_OF_REFERENCES] = { "ThreadStaticsInfo", "GCTlsIndex", 4 },
	[RS_CLR_THREAD_INDEX_OF_NUMBERS] = { "ThreadStaticsInfo", "NonGCTlsIndex", 4 },
	[RS_CLR_THREAD_INDICES_SIZE] = { "ThreadStaticsInfo", "!", 0 },
	[RS_CLR_GENERICS_DICTIONARIES] = { "GenericsDictInfo", "NumDicts", 2 },
	[RS_CLR_GENERICS_ARGUMENTS] = { "GenericsDictInfo", "NumTypeArgs", 2 },
	[RS_CLR_DESCRIPTION_KIND] = { "TypeDesc", "TypeAndFlags", 1 },
	[RS_CLR_DESCRIPTION_TARGET] = { "ParamTypeDesc", "TypeArg", 8 },
	[RS_CLR_ARRAY_LENGTH] = { "Array", "m_NumComponents", 4 },
	[RS_CLR_ARRAY_SIZE] = { "Array", "!", 0 },
	[RS_CLR_STRING_TEXT] = { "String", "m_FirstChar", 0 },

	[RS_CLR_METHOD_TOKEN] = { "MethodDesc", "Flags3AndTokenRemainder", 2 },
	[RS_CLR_METHOD_CHUNK_INDEX] = { "MethodDesc", "ChunkIndex", 1 },
	[RS_CLR_METHOD_SLOT] = { "MethodDesc", "Slot", 2 },
	[RS_CLR_METHOD_FLAGS] = { "MethodDesc", "Flags", 2 },
	[RS_CLR_INSTANCE_TYPES] = { "InstantiatedMethodDesc", "PerInstInfo", 8 },
	[RS_CLR_INSTANCE_FLAGS] = { "InstantiatedMethodDesc", "Flags2", 2 },
	[RS_CLR_INSTANCE_COUNT] = { "InstantiatedMethodDesc", "NumGenericArgs", 2 },
	[RS_CLR_DYNAMIC_FLAGS] = { "StoredSigMethodDesc", "ExtendedFlags", 4 },
	[RS_CLR_DYNAMIC_NAME] = { "DynamicMethodDesc", "MethodName", 8 },
	[RS_CLR_CHUNK_TYPE] = { "MethodDescChunk", "MethodTable", 8 },
	[RS_CLR_CHUNK_NEXT] = { "MethodDescChunk", "Next", 8 },
	[RS_CLR_CHUNK_LAST_UNIT] = { "MethodDescChunk", "Size", 1 },
	[RS_CLR_CHUNK_LAST] = { "MethodDescChunk", "Count", 1 },
	[RS_CLR_CHUNK_TOKEN] = { "MethodDescChunk", "FlagsAndTokenRange", 2 },
	[RS_CLR_CHUNK_SIZE] = { "MethodDescChunk", "!", 0 },
};

static const char *const globals[RS_CLR_GLOBALS] = {
	[RS_CLR_DOMAIN] = "AppDomain",
	[RS_CLR_THREAD_STORE] = "ThreadStore",
	[RS_CLR_SUSPENDING_THREAD] = "GCThread",
	[RS_CLR_PROFILER] = "ProfilerControlBlock",
	[RS_CLR_CODE_MAP] = "ExecutionManagerCodeRangeMapAddress",
	[RS_CLR_METHOD_SIZES] = "MethodDescSizeTable",
	[RS_CLR_METHOD_ALIGNMENT] = "MethodDescAlignment",
	[RS_CLR_TOKEN_BITS] = "MethodDescTokenRemainderBitCount",
	[RS_CLR_LAST_STUB_KIND] = "StubCodeBlockLast",
	[RS_CLR_GCINFO_VERSION] = "GCInfoVersion",
	[RS_CLR_FILLER_TYPE] = "FreeObjectMethodTable",
	[RS_CLR_STRING_TYPE] = "StringMethodTable",
	[RS_CLR_BASE_MASK] = "StaticsPointerMask",
	[RS_CLR_UNUSED_THREAD_INDICES] = "NumberOfTlsOffsetsNotUsedInNoncollectibleArray",
	[RS_CLR_INLINED_CALL_FRAME] = "InlinedCallFrameIdentifier",
	[RS_CLR_RESUMABLE_FRAME] = "ResumableFrameIdentifier",
	[RS_CLR_REDIRECTED_FRAME] = "RedirectedThreadFrameIdentifier",
	[RS_CLR_FAULT_FRAME] = "FaultingExceptionFrameIdentifier",
	[RS_CLR_THROW_FRAME] = "SoftwareExceptionFrameIdentifier",
	[RS_CLR_HIJACK_FRAME] = "HijackFrameIdentifier",
	[RS_CLR_CALLI_FRAME] = "PInvokeCalliFrameIdentifier",
	[RS_CLR_PRESTUB_FRAME] = "PrestubMethodFrameIdentifier",
	[RS_CLR_CALL_COUNTING_FRAME] = "CallCountingHelperFrameIdentifier",
	[RS_CLR_DISPATCH_FRAME] = "StubDispatchFrameIdentifier",
	[RS_CLR_EXTERNAL_FRAME] = "ExternalMethodFrameIdentifier",
	[RS_CLR_HELPER_FRAME] = "DynamicHelperFrameIdentifier",
	[RS_CLR_CLASS_INIT_FRAME] = "DebuggerClassInitMarkFrameIdentifier",
	[RS_CLR_DEBUGGER_EXIT_FRAME] = "DebuggerExitFrameIdentifier",
	[RS_CLR_CATCH_MARK_FRAME] = "DebuggerU2MCatchHandlerFrameIdentifier",
	[RS_CLR_FILTER_FRAME] = "ExceptionFilterFrameIdentifier",
};

/* A contract's version stands for the algorithms by which its structures are read. */
static const struct contract {
	const char *name;
	int version;
} contracts[] = { { "ExecutionManager", 2 },  { "Loader", 1 },    { "Object", 1 },
		  { "RuntimeTypeSystem", 1 }, { "StackWalk", 1 }, { "Thread", 1 } };

static int unsupported(struct rs_error *err, const char *what, const char *name)
{
	return rs_fail(err, RS_EUNSUPPORTED,
		       "the runtime is not .NET 10, the one release that rootscan can read: its "
		       "contract %s %s",
		       what, name);
}

static int missing(struct rs_error *err)
{
	return rs_fail(err, RS_EMISSING,
		       "the image lacks the .NET runtime's contract; make it with `rootscan "
		       "record`, or give the runtime's files with --sysroot");
}

/* A value may stand alone, or before its type in a list. */
static const json_t *without_type(const json_t *value)
{
	return json_is_array(value) ? json_array_get(value, 0) : value;
}

static bool read_global(struct rs_clr *clr, const struct header *header, const json_t *entry,
			uint64_t *value)
{
	const json_t *plain = without_type(entry);
	/* In a list of its own, it is an index into the table of pointers. */
	bool indirect = json_is_array(plain) || json_array_size(entry) == 1;
	const json_t *number = without_type(plain);

	if (json_is_string(number))
		*value = strtoull(json_string_value(number), NULL, 0);
	else if (json_is_integer(number))
		*value = (uint64_t)json_integer_value(number);
	else
		return false;
	return !indirect ||
	       (*value < header->pointer_count &&
		rs_clr_copy(clr, header->pointers + *value * sizeof *value, value, sizeof *value));
}

static int read_layout(struct rs_clr *clr, const struct header *header, const json_t *root,
		       struct rs_error *err)
{
	const json_t *types = json_object_get(root, "types");

	for (size_t i = 0; i < RS_COUNT(contracts); i++)
		if (json_integer_value(json_object_get(json_object_get(root, "contracts"),
						       contracts[i].name)) != contracts[i].version)
			return unsupported(err, "has no known version of", contracts[i].name);
	for (size_t i = 0; i < RS_CLR_FIELDS; i++) {
		const json_t *offset = without_type(
			json_object_get(json_object_get(types, fields[i].type), fields[i].member));

		if (!json_is_integer(offset) ||
		    (uint64_t)json_integer_value(offset) > LARGEST_OFFSET)
			return unsupported(err, "lacks a member of", fields[i].type);
		clr->layout.fields[i] =
			(struct rs_clr_member){ (uint32_t)json_integer_value(offset),
						fields[i].width };
	}
	for (size_t i = 0; i < RS_CLR_GLOBALS; i++)
		if (!read_global(clr, header,
				 json_object_get(json_object_get(root, "globals"), globals[i]),
				 &clr->layout.globals[i]))
			return clr->faults ? missing(err) : unsupported(err, "lacks", globals[i]);
	if (clr->layout.globals[RS_CLR_GCINFO_VERSION] != RS_GCINFO_VERSION)
		return unsupported(err, "has another", globals[RS_CLR_GCINFO_VERSION]);
	return RS_OK;
}

int rs_clr_read_contract(struct rs_clr *clr, uint64_t address, struct rs_error *err)
{
	struct header header;

	if (!rs_clr_copy(clr, address, &header, sizeof header))
		return missing(err);
	if (memcmp(header.magic, "DNCCDAC", sizeof header.magic) != 0 ||
	    header.text_size > LONGEST_TEXT)
		return unsupported(err, "has an unknown", "header");
	RS_AUTO_FREE char *text = malloc(header.text_size + 1);

	if (!text)
		return rs_fail_memory(err);
	if (!rs_clr_copy(clr, header.text, text, header.text_size))
		return missing(err);
	json_object_seed(1); /* or it would open /dev/urandom */
	json_t *root = json_loadb(text, header.text_size, 0, NULL);
	int status =
		root ? read_layout(clr, &header, root, err) : unsupported(err, "is not", "JSON");

	json_decref(root);
	return status;
}
