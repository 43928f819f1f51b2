/* What the parts of the loop share. */
#ifndef ETUDE_TRAIN_LOOP_H
#define ETUDE_TRAIN_LOOP_H

#include "train/trainer.h"

etude_status etude_loop_raise(etude_trainer *trainer, etude_event event);
etude_status etude_loop_act(etude_trainer *trainer, etude_action action);

/** Afterwards trainer->batch says what came. */
etude_status etude_loop_fetch(etude_trainer *trainer);

/** Ends the pass. If `status` is a failure, it and its explanation are the ones that stay. */
etude_status etude_loop_end_pass(etude_trainer *trainer, etude_status status);

/** From after_dataloader to the update, for the batch that was fetched. */
etude_status etude_loop_train_batch(etude_trainer *trainer);

/** Runs the evaluators that are due after `event`: batch_end or epoch_end; or before fit_end. */
etude_status etude_loop_evaluate_due(etude_trainer *trainer, etude_event event);

#endif
