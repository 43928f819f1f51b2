/* Calls the operator behind each instruction. These check what ops.h leaves to its callers. */
#ifndef ETUDE_PROGRAM_REPLAY_H
#define ETUDE_PROGRAM_REPLAY_H

#include "program/instructions.h"

typedef etude_tensor *etude_replay(etude_context *ctx, const etude_operands *operands);

etude_replay etude_replay_copy, etude_replay_map, etude_replay_arange;
etude_replay etude_replay_reshape, etude_replay_expand, etude_replay_permute, etude_replay_slice;
etude_replay etude_replay_cat, etude_replay_gather, etude_replay_index_select, etude_replay_one_hot;
etude_replay etude_replay_reduce, etude_replay_arg_reduce, etude_replay_argsort, etude_replay_scan;
etude_replay etude_replay_softmax, etude_replay_matmul, etude_replay_attention;
etude_replay etude_replay_conv2d, etude_replay_conv_transpose2d, etude_replay_resize;
etude_replay etude_replay_max_pool, etude_replay_avg_pool;
etude_replay etude_replay_batch_norm, etude_replay_layer_norm, etude_replay_group_norm;

#endif
