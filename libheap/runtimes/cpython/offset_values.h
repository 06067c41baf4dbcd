/* Written by `make python-layouts` from offsets.h. The columns are those of
 * 3.10.22, 3.11.17, 3.12.15, 3.13.16, 3.14.8, 3.13.13t, 3.14.7t. */
/* clang-format off */
VALUES(ob_type, 8, 8, 8, 8, 8, 24, 24)
VALUES(object_size, 16, 16, 16, 16, 16, 32, 32)
VALUES(ob_size, 16, 16, 16, 16, 16, 32, 32)
VALUES(ob_ref_local, -1, -1, -1, -1, -1, 12, 12)
VALUES(ob_ref_shared, -1, -1, -1, -1, -1, 16, 16)
VALUES(ob_gc_bits, -1, -1, -1, -1, -1, 11, 11)
VALUES(unreachable_bit, 0, 0, 0, 0, 0, 4, 4)
VALUES(uncounted_bit, 0, 0, 0, 0, 0, 64, 0)
VALUES(gc_head_size, 16, 16, 16, 16, 16, 0, 0)
VALUES(preheader_flags, 0, 16, 24, 24, 24, 24, 24)
VALUES(managed_dict_flag, 0, 16, 16, 16, 16, 16, 16)
VALUES(inline_values_flag, 0, 0, 0, 4, 4, 4, 4)
VALUES(managed_dict, -1, -24, -24, -24, -24, -8, -8)
VALUES(type_size, 408, 408, 416, 416, 416, 432, 432)
VALUES(heap_type_size, 888, 904, 920, 928, 936, 944, 960)
VALUES(tp_name, 24, 24, 24, 24, 24, 40, 40)
VALUES(tp_basicsize, 32, 32, 32, 32, 32, 48, 48)
VALUES(tp_itemsize, 40, 40, 40, 40, 40, 56, 56)
VALUES(tp_vectorcall_offset, 56, 56, 56, 56, 56, 72, 72)
VALUES(tp_as_async, 80, 80, 80, 80, 80, 96, 96)
VALUES(tp_flags, 168, 168, 168, 168, 168, 184, 184)
VALUES(tp_weaklistoffset, 208, 208, 208, 208, 208, 224, 224)
VALUES(tp_members, 240, 240, 240, 240, 240, 256, 256)
VALUES(tp_base, 256, 256, 256, 256, 256, 272, 272)
VALUES(tp_dict, 264, 264, 264, 264, 264, 280, 280)
VALUES(tp_dictoffset, 288, 288, 288, 288, 288, 304, 304)
VALUES(tp_alloc, 304, 304, 304, 304, 304, 320, 320)
VALUES(tp_bases, 336, 336, 336, 336, 336, 352, 352)
VALUES(tp_mro, 344, 344, 344, 344, 344, 360, 360)
VALUES(tp_cache, 352, 352, 352, 352, 352, 368, 368)
VALUES(tp_subclasses, 360, 360, 360, 360, 360, 376, 376)
VALUES(tp_weaklist, 368, 368, 368, 368, 368, 384, 384)
VALUES(ht_name, 848, 848, 856, 856, 856, 872, 872)
VALUES(ht_slots, 856, 856, 864, 864, 864, 880, 880)
VALUES(ht_qualname, 864, 864, 872, 872, 872, 888, 888)
VALUES(ht_cached_keys, 872, 872, 880, 880, 880, 896, 896)
VALUES(ht_module, 880, 880, 888, 888, 888, 904, 904)
VALUES(ht_cached_getitem, -1, 896, 904, 904, 912, 920, 928)
VALUES(ht_cached_init, -1, -1, -1, 920, 928, 936, 944)
VALUES(member_size, 40, 40, 40, 40, 40, 40, 40)
VALUES(member_type, 8, 8, 8, 8, 8, 8, 8)
VALUES(member_offset, 16, 16, 16, 16, 16, 16, 16)
VALUES(str_length, 16, 16, 16, 16, 16, 32, 32)
VALUES(str_state, 32, 32, 32, 32, 32, 48, 48)
VALUES(str_kind_bit, 2, 2, 2, 2, 2, 2, 8)
VALUES(str_wstr, 40, 40, -1, -1, -1, -1, -1)
VALUES(str_ascii_size, 48, 48, 40, 40, 40, 56, 56)
VALUES(str_utf8, 56, 56, 48, 48, 48, 64, 64)
VALUES(str_compact_size, 72, 72, 56, 56, 56, 72, 72)
VALUES(bytes_data, 32, 32, 32, 32, 32, 48, 48)
VALUES(int_digits, 24, 24, 24, 24, 24, 40, 40)
VALUES(tuple_items, 24, 24, 24, 24, 32, 40, 48)
VALUES(list_items, 24, 24, 24, 24, 24, 40, 40)
VALUES(set_used, 24, 24, 24, 24, 24, 40, 40)
VALUES(set_mask, 32, 32, 32, 32, 32, 48, 48)
VALUES(set_table, 40, 40, 40, 40, 40, 56, 56)
VALUES(set_small_table, 64, 64, 64, 64, 64, 80, 80)
VALUES(dict_used, 16, 16, 16, 16, 16, 32, 32)
VALUES(dict_keys, 32, 32, 32, 32, 32, 48, 48)
VALUES(dict_values, 40, 40, 40, 40, 40, 56, 56)
VALUES(dict_size, 48, 48, 48, 48, 48, 64, 64)
VALUES(keys_log2_index_bytes, -1, 9, 9, 9, 9, 9, 9)
VALUES(keys_kind, -1, 10, 10, 10, 10, 10, 10)
VALUES(keys_count, 32, 24, 24, 24, 24, 24, 24)
VALUES(keys_indices, 40, 32, 32, 32, 32, 32, 32)
VALUES(values_items, 0, 0, 0, 8, 8, 8, 8)
VALUES(values_capacity, -1, -1, -1, 0, 0, 0, 0)
VALUES(values_embedded, -1, -1, -1, 2, 2, 2, 2)
VALUES(values_valid, -1, -1, -1, 3, 3, 3, 3)
VALUES(module_dict, 16, 16, 16, 16, 16, 32, 32)
VALUES(debug_free_threaded, -1, -1, -1, 16, 16, 16, 16)
VALUES(debug_interpreters, -1, -1, -1, 40, 40, 40, 40)
VALUES(debug_interpreter_size, -1, -1, -1, 48, 48, 48, 48)
VALUES(debug_interpreter_id, -1, -1, -1, 56, 56, 56, 56)
VALUES(debug_interpreter_next, -1, -1, -1, 64, 64, 64, 64)
VALUES(debug_interpreter_threads, -1, -1, -1, 72, 72, 72, 72)
VALUES(debug_interpreter_gc, -1, -1, -1, 80, 88, 80, 88)
VALUES(debug_interpreter_modules, -1, -1, -1, 88, 96, 88, 96)
VALUES(debug_interpreter_sysdict, -1, -1, -1, 96, 104, 96, 104)
VALUES(debug_interpreter_builtins, -1, -1, -1, 104, 112, 104, 112)
VALUES(debug_thread_next, -1, -1, -1, 168, 192, 168, 192)
VALUES(debug_thread_interpreter, -1, -1, -1, 176, 200, 176, 200)
VALUES(runtime_interpreters, 32, 40, 40, 632, 808, 632, 808) /* deep */
VALUES(interpreter_size, 113528, 107752, 383552, 194984, 225864, 215616, 246720) /* deep */
VALUES(interpreter_id, 24, 48, 8, 7272, 7280, 7272, 7280) /* deep */
VALUES(interpreter_next, 0, 0, 0, 7264, 7272, 7264, 7272) /* deep */
VALUES(interpreter_threads, 8, 16, 72, 7344, 7344, 7344, 7344) /* deep */
VALUES(interpreter_gc, 616, 648, 112, 7400, 7408, 7400, 7408) /* deep */
VALUES(gc_enabled, 12, 12, 12, 12, 12, 12, 12) /* deep */
VALUES(interpreter_modules, 856, 888, 944, 7656, 7688, 7664, 7712) /* deep */
VALUES(interpreter_sysdict, 872, 904, 352, 7640, 7672, 7648, 7696) /* deep */
VALUES(interpreter_builtins, 880, 912, 360, 7648, 7680, 7656, 7704) /* deep */
VALUES(thread_next, 8, 8, 8, 8, 8, 8, 8) /* deep */
VALUES(thread_interpreter, 16, 16, 16, 16, 16, 16, 16) /* deep */
VALUES(thread_heaps, -1, -1, -1, -1, -1, 352, 936) /* deep */
VALUES(thread_merge_node, -1, -1, -1, -1, -1, 17784, 15456) /* deep */
VALUES(thread_merge_id, -1, -1, -1, -1, -1, 17800, 15472) /* deep */
VALUES(thread_merges, -1, -1, -1, -1, -1, 17808, 15480) /* deep */
VALUES(thread_merging, -1, -1, -1, -1, -1, 17816, 15488) /* deep */
VALUES(thread_spare_chunks, -1, -1, -1, -1, -1, 17768, -1) /* deep */
VALUES(thread_counts, -1, -1, -1, -1, -1, -1, 15496) /* deep */
VALUES(interpreter_ids, -1, -1, -1, -1, -1, -1, 17440) /* deep */
VALUES(method_cache, 15216, 9056, 275392, 84656, 81928, 87744, 88048) /* deep */
VALUES(function_cache, -1, -1, -1, 17008, 14264, 20096, 20384) /* deep */
VALUES(type_cache, -1, -1, -1, -1, 190344, -1, 196464) /* deep */
VALUES(free_floats, 9784, 3616, 267416, 10960, 11120, 14256, 14832) /* deep */
VALUES(free_floats_count, 9776, 3608, 267408, 10952, 11128, 14248, 14840) /* deep */
VALUES(free_tuples, 9800, 3632, 269832, 10968, 11152, 14264, 14864) /* deep */
VALUES(free_tuples_count, 9960, 3792, 269992, 11128, 11160, 14424, 14872) /* deep */
VALUES(free_lists, 10040, 3872, 270072, 11208, 11472, 14504, 15184) /* deep */
VALUES(free_lists_count, 10680, 4512, 270712, 11848, 11480, 15144, 15192) /* deep */
VALUES(free_dicts, 10688, 4520, 270736, 11856, 11520, 15152, 15232) /* deep */
VALUES(free_dicts_count, 11328, 5160, 272016, 12496, 11528, 15792, 15240) /* deep */
VALUES(free_keys, 11336, 5168, 271376, 12504, 11536, 15800, 15248) /* deep */
VALUES(free_keys_count, 11976, 5808, 272020, 13144, 11544, 16440, 15256) /* deep */
VALUES(free_slice, 9792, 3624, 269824, 13152, 11552, 16448, 15264) /* deep */
VALUES(free_contexts, 13296, 7112, 273384, 13160, 11600, 16456, 15312) /* deep */
VALUES(free_async_values, 12000, 5816, 272088, 13176, 11616, 16472, 15328) /* deep */
VALUES(free_async_values_count, 12640, 6456, 272728, 13816, 11624, 17112, 15336) /* deep */
VALUES(free_async_sends, 12648, 6464, 272736, 13824, 11632, 17120, 15344) /* deep */
VALUES(free_async_sends_count, 13288, 7104, 273376, 14464, 11640, 17760, 15352) /* deep */
VALUES(free_frames, 11984, -1, -1, -1, -1, -1, -1) /* deep */
VALUES(free_lists_size, -1, -1, -1, -1, 624, -1, 624)
VALUES(context_weaklist, 32, 32, 32, 32, 32, 48, 48)
VALUES(frame_previous, 24, 48, 8, 8, 8, 8, 8)
VALUES(frame_code, 32, 32, 0, 0, 0, 0, 0)
VALUES(frame_function, -1, 0, 16, 16, 16, 16, 16)
VALUES(frame_globals, 48, 8, 24, 24, 24, 24, 24)
VALUES(frame_builtins, 40, 16, 32, 32, 32, 32, 32)
VALUES(frame_locals, 56, 24, 40, 40, 40, 40, 40)
VALUES(frame_object, -1, 40, 48, 48, 48, 48, 48)
VALUES(frame_instruction, 96, 56, 56, 56, 56, 56, 56)
VALUES(frame_top, 80, 64, 64, 64, 64, 64, 64)
VALUES(frame_is_entry, -1, 68, -1, -1, -1, -1, -1)
VALUES(frame_owner, -1, 69, 70, 70, 74, 70, 78)
VALUES(frame_state, 108, -1, -1, -1, -1, -1, -1)
VALUES(frame_copy_index, -1, -1, -1, -1, -1, -1, 72)
VALUES(frame_slots, 352, 72, 72, 72, 80, 72, 80)
VALUES(frame_object_back, 24, 16, 16, 16, 16, 32, 32)
VALUES(frame_object_trace, 72, 32, 32, 32, 32, 48, 48)
VALUES(frame_object_frame, -1, 24, 24, 24, 24, 40, 40)
VALUES(frame_object_extras, -1, -1, -1, 48, 48, 64, 64)
VALUES(frame_object_data, -1, 48, 48, 64, 72, 80, 88)
VALUES(generator_name, 40, 32, 24, 24, 24, 40, 40)
VALUES(generator_qualname, 48, 40, 32, 32, 32, 48, 48)
VALUES(generator_code, 24, 16, -1, -1, -1, -1, -1)
VALUES(generator_exception, 56, 48, 40, 40, 40, 56, 56)
VALUES(generator_exception_end, 80, 56, 48, 48, 48, 64, 64)
VALUES(generator_origin, 88, 64, 56, 56, 56, 72, 72)
VALUES(generator_state, -1, 75, 67, 67, 67, 83, 83)
VALUES(generator_frame, 16, 80, 72, 72, 72, 88, 88)
VALUES(code_flags, 36, 48, 48, 48, 48, 64, 64)
VALUES(code_arguments, 16, 56, 52, 52, 52, 68, 68)
VALUES(code_keyword_arguments, 24, 64, 60, 60, 60, 76, 76)
VALUES(code_stack_size, 32, 68, 64, 64, 64, 80, 80)
VALUES(code_first_line, 40, 72, 68, 68, 68, 84, 84)
VALUES(code_names, 72, 96, 96, 96, 96, 112, 112)
VALUES(code_kinds, -1, 104, 104, 104, 104, 120, 120)
VALUES(code_cell_names, 88, -1, -1, -1, -1, -1, -1)
VALUES(code_free_names, 80, -1, -1, -1, -1, -1, -1)
VALUES(code_file, 104, 112, 112, 112, 112, 128, 128)
VALUES(code_name, 112, 128, 128, 128, 128, 144, 144)
VALUES(code_lines, 120, 136, 136, 136, 136, 152, 152)
VALUES(code_prologue, -1, 168, 176, 184, 192, 200, 208)
VALUES(code_copies, -1, -1, -1, -1, -1, -1, 224)
VALUES(code_instructions, -1, 184, 192, 200, 208, 216, 232)
VALUES(thread_id, 176, 152, 136, 152, 152, 152, 152)
VALUES(thread_frame, 24, -1, -1, 72, 72, 72, 72)
VALUES(thread_cframe, 48, 56, 56, -1, -1, -1, -1)
VALUES(thread_chunk, -1, 296, 232, 232, 232, 232, 232)
VALUES(thread_chunk_top, -1, 304, 240, 240, 240, 240, 240)
VALUES(thread_spare_chunk, -1, -1, -1, 304, 824, 304, 824) /* deep */
VALUES(cframe_frame, -1, 8, 0, -1, -1, -1, -1)
VALUES(cframe_previous, 8, 16, 8, -1, -1, -1, -1)
/* clang-format on */
