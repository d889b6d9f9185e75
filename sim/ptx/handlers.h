/* The functions that carry out instructions, by the file that holds them. */
#ifndef SIM_PTX_HANDLERS_H
#define SIM_PTX_HANDLERS_H

#include "sim/ptx/instruction.h"
#include "sim/ptx/lexer.h"

/* integers.c */
ptx_handler ptx_add, ptx_subtract, ptx_add_with_carry, ptx_subtract_with_borrow, ptx_multiply_add,
    ptx_multiply_add_with_carry, ptx_multiply_add_24, ptx_add_difference, ptx_divide, ptx_remainder,
    ptx_absolute, ptx_negate, ptx_least, ptx_greatest, ptx_dot_4, ptx_dot_2, ptx_compare, ptx_convert_integer,
    ptx_pack_saturated;

/* bits.c */
ptx_handler ptx_differ_in_halves, ptx_differ_in_bytes, ptx_shift_left_and_add, ptx_shift_right_and_add;
ptx_handler ptx_move, ptx_select, ptx_select_by_sign, ptx_and, ptx_or, ptx_xor, ptx_not, ptx_logical_not,
    ptx_look_up, ptx_shift_left, ptx_shift_right, ptx_funnel, ptx_count_ones, ptx_count_zeros, ptx_find_bit,
    ptx_find_nth, ptx_reverse, ptx_extract, ptx_insert, ptx_extend_field, ptx_make_mask, ptx_permute;

/* floats.c */
ptx_handler ptx_float_add, ptx_float_subtract, ptx_float_multiply, ptx_float_fuse, ptx_float_divide,
    ptx_float_absolute, ptx_float_negate, ptx_float_least, ptx_float_greatest, ptx_copy_sign, ptx_reciprocal,
    ptx_root, ptx_reciprocal_root, ptx_sine, ptx_cosine, ptx_logarithm, ptx_power, ptx_tanh, ptx_classify,
    ptx_float_compare, ptx_convert_float;

/* memory.c */
ptx_handler ptx_load, ptx_store, ptx_atomic, ptx_copy_to_shared, ptx_convert_address, ptx_is_in_space,
    ptx_map_to_block, ptx_rank_of_address, ptx_frame_address, ptx_symbol_address;

/* mbarrier.c */
ptx_handler ptx_mbarrier_start, ptx_mbarrier_arrive, ptx_mbarrier_drop, ptx_mbarrier_test,
    ptx_mbarrier_after_copies, ptx_mbarrier_expect, ptx_mbarrier_complete, ptx_copy_bulk;

/* barriers.c */
ptx_handler ptx_barrier_wait, ptx_barrier_arrive, ptx_cluster_arrive, ptx_cluster_wait;

/* collectives.c */
ptx_handler ptx_shuffle, ptx_vote, ptx_match, ptx_reduce, ptx_elect, ptx_join, ptx_active_mask;

/* control.c */
ptx_handler ptx_call, ptx_return, ptx_exit, ptx_jump, ptx_trap, ptx_nothing, ptx_sleep, ptx_unsupported;

/* special.c. The number is -1 for a register that the simulator lacks. `part` may be empty. */
ptx_handler ptx_special;
int64_t ptx_special_named(ptx_token name, ptx_token part);

#endif
