/* What the parts of the loop share. */
#ifndef ETUDE_TRAIN_PARTS_H
#define ETUDE_TRAIN_PARTS_H

#include "train/loop.h"

etude_status etude_loop_ask(etude_loop *loop, etude_action action, int64_t index,
                            etude_answer *answer);

/** For an action on the present pass that has no answer. */
etude_status etude_loop_act(etude_loop *loop, etude_action action);

/** Shows a microbatch, or ETUDE_WHOLE_BATCH, and tells its rows unless `rows` is NULL. */
etude_status etude_loop_select(etude_loop *loop, int64_t index, int64_t *rows);

/** Asks for the next batch. */
etude_status etude_loop_fetch(etude_loop *loop, etude_answer *batch);

/** Ends the pass. If `status` is a failure, it and its explanation are the ones that stay. */
etude_status etude_loop_end_pass(etude_loop *loop, etude_status status);

etude_status etude_loop_refuse(etude_loop *loop, const char *reason);

/** From after_dataloader to the update, for the batch that was fetched. */
etude_status etude_loop_train_batch(etude_loop *loop);

/** From before_train_batch to after_train_batch: leaves the whole batch's gradients and loss. */
etude_status etude_loop_compute_gradients(etude_loop *loop, int64_t pieces, int64_t rows);

/** Runs the evaluators that are due after `event`: the end of a batch, an epoch or an iteration; or
 * before fit_end. */
etude_status etude_loop_evaluate_due(etude_loop *loop, etude_event event);

/** Runs them again, and the checkpoint event after them, if the run had stopped among them. */
etude_status etude_loop_evaluate_unfinished(etude_loop *loop);

/* What several ranks must do together. Each does nothing in a single process. */

/** If a rank has changed max_duration, all take that: the lowest such rank's. */
etude_status etude_loop_agree_on_duration(etude_loop *loop);

/** All take rank 0's. */
etude_status etude_loop_agree_on_seconds(etude_loop *loop, double *seconds);

etude_status etude_loop_combine(etude_loop *loop);

/** Under full sharding, shards the parameters, or makes them whole again. */
etude_status etude_loop_shard_parameters(etude_loop *loop, bool shards);

/** Backward, with the gradients summed over the ranks as far as this microbatch needs. */
etude_status etude_loop_reduce_backward(etude_loop *loop, etude_tensor *seed, bool is_last);

#endif
