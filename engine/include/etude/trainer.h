/* Trainers, which come from recipes in Lua, and their state. */
#ifndef ETUDE_TRAINER_H
#define ETUDE_TRAINER_H

#include <etude/host.h>
#include <etude/predictor.h>

typedef struct etude_trainer etude_trainer;

/** Runs a recipe, which is Lua source that returns an `etude.Trainer`. A Lua error is explained
 *  with its traceback, here and in each function that runs the trainer. */
ETUDE_API etude_status etude_trainer_from_string(etude_context *context, const char *recipe,
                                                 etude_trainer **out);
ETUDE_API etude_status etude_trainer_from_file(etude_context *context, const char *path,
                                               etude_trainer **out);

/** Lets its callbacks and loggers finish. Not from one of its own events. */
ETUDE_API void etude_trainer_release(etude_trainer *trainer);

/** Calls the handler at each such event, after the recipe's callbacks. Not during an event. */
ETUDE_API etude_status etude_trainer_on(etude_trainer *trainer, etude_event event,
                                        etude_handler *handler, void *user);

/* Running. After a failure the weights and the clock are those of the last whole batch, and the
 * next step goes on from there. */

/** Trains one batch, with whatever is due before and after it. If the batches come from a queue
 *  that has too few samples, it does nothing, and returns ETUDE_ERR_EMPTY. */
ETUDE_API etude_status etude_trainer_step(etude_trainer *trainer);

/** Whether the run has reached its max_duration. A step then does nothing. */
ETUDE_API bool etude_trainer_done(const etude_trainer *trainer);

/** Steps until it is done, or a step fails. */
ETUDE_API etude_status etude_trainer_fit(etude_trainer *trainer);

/** Runs the evaluators now. Their results are in the state, as in "eval_metrics.eval.accuracy". */
ETUDE_API etude_status etude_trainer_eval(etude_trainer *trainer);

/** Copies the model as it would be evaluated, with the preprocessing of its data. Refuses weights
 *  that are not finite. Not inside a batch, from after_dataloader to the update. */
ETUDE_API etude_status etude_trainer_snapshot(etude_trainer *trainer, etude_predictor **out);

/* Checkpoints, between steps. They are those that a recipe saves and loads. */

/** The file appears whole, or stays as it was. */
ETUDE_API etude_status etude_trainer_save(etude_trainer *trainer, const char *path);
ETUDE_API etude_status etude_trainer_load(etude_trainer *trainer, const char *path);

/** The bytes are the trainer's, and last until its next save or its release. */
ETUDE_API etude_status etude_trainer_save_to_memory(etude_trainer *trainer, const void **data,
                                                    size_t *bytes);
ETUDE_API etude_status etude_trainer_load_from_memory(etude_trainer *trainer, const void *data,
                                                      size_t bytes);

/* The state. A path names a field as Lua would, with dots, as in "loss", "timestamp.batch",
 * "batch.input", "model.module.1.weight" or "optimizers.1.param_groups.1.lr". */

/** The one that handlers get. It lasts as long as the trainer. */
ETUDE_API etude_state *etude_trainer_state(etude_trainer *trainer);

ETUDE_API etude_context *etude_state_context(const etude_state *state);

/** A time comes as a string, such as "3ep". A string or a tensor is borrowed until the next get, or
 *  until the handler returns. */
ETUDE_API etude_status etude_state_get(etude_state *state, const char *path, etude_value *out);

/** Of a number, or of a tensor with one element. */
ETUDE_API etude_status etude_state_get_number(etude_state *state, const char *path, double *out);

/** Refuses what it would refuse in Lua, such as a new loss at an event where it has no effect. */
ETUDE_API etude_status etude_state_set(etude_state *state, const char *path, etude_value value);

/** Lowers max_duration to the present. A batch that has begun is finished. */
ETUDE_API etude_status etude_state_stop_training(etude_state *state);

#endif
