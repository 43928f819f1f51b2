/* One training batch: its gradients, as often as methods ask for them, and then the update. */
#include "train/parts.h"

#include <inttypes.h>

enum { MAX_REPLAYS = 100, CLEAN_STEPS_TO_GROW = 2000 };

/* A gradient that overflows even when scaled down this far is no matter of float16's range. */
static const double LEAST_LOSS_SCALE = 0x1p-16;
static const double GREATEST_LOSS_SCALE = 0x1p64;

/* The loss and the running statistics are those at the weights that the batch began with. */
static etude_status replay(etude_loop *loop, int64_t pieces, int64_t rows) {
  etude_state *state = &loop->state;
  etude_tensor *first_loss = etude_tensor_retain(state->loss);
  etude_status status = ETUDE_OK;
  state->ctx->tape.skips_commits = true;
  while (state->replay_wanted && !status) {
    state->replay_wanted = false;
    if (++state->replay > MAX_REPLAYS)
      status = etude_loop_refuse(loop, "a batch was replayed 100 times; look at state.replay "
                                       "before calling replay_batch");
    else
      status = etude_loop_compute_gradients(loop, pieces, rows);
  }
  state->ctx->tape.skips_commits = false;
  etude_tensor_store(state->ctx, &state->loss, first_loss);
  etude_tensor_release(state->ctx, first_loss);
  return status;
}

/* Under float16 an overflow is how the scale is found, so it skips the update and is no failure. */
static etude_status adjust_loss_scale(etude_loop *loop, etude_status status) {
  etude_progress *progress = &loop->progress;
  const bool overflowed =
      status == ETUDE_ERR_DATA && loop->state.ctx->reported_fault == ETUDE_FAULT_NOT_FINITE;
  if (overflowed && progress->loss_scale > LEAST_LOSS_SCALE) {
    progress->loss_scale /= 2;
    progress->clean_steps = 0;
    progress->skipped_updates++;
    return ETUDE_OK;
  }
  if (!status && ++progress->clean_steps == CLEAN_STEPS_TO_GROW) {
    if (progress->loss_scale < GREATEST_LOSS_SCALE) progress->loss_scale *= 2;
    progress->clean_steps = 0;
  }
  return status;
}

static etude_status update(etude_loop *loop) {
  etude_state *state = &loop->state;
  etude_context *ctx = state->ctx;
  ctx->tape.holds_commits = false;
  ETUDE_TRY(etude_optimizers_step(ctx, loop->optimizers.items, loop->optimizers.count));

  etude_status status = etude_wait(ctx);
  const bool sound = status == ETUDE_OK;
  if (state->precision == ETUDE_FLOAT16) status = adjust_loss_scale(loop, status);
  if (status)
    return etude_fail(&ctx->error, status, "%s (in batch %" PRId64 " of the run)",
                      ctx->error.message, state->timestamp.batch + 1);
  return sound ? etude_loop_act(loop, ETUDE_ACTION_UPDATE) : ETUDE_OK;
}

static etude_status train(etude_loop *loop) {
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_AFTER_DATALOADER));
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BATCH_START));
  ETUDE_TRY(etude_loop_agree_on_duration(loop));
  etude_answer split;
  loop->state.first_row = 0;
  ETUDE_TRY(etude_loop_ask(loop, ETUDE_ACTION_SPLIT, ETUDE_TRAINING, &split));
  ETUDE_TRY(etude_loop_shard_parameters(loop, true));
  ETUDE_TRY(etude_loop_compute_gradients(loop, split.first, split.second));
  ETUDE_TRY(replay(loop, split.first, split.second));
  ETUDE_TRY(update(loop));
  return etude_loop_combine(loop);
}

etude_status etude_loop_train_batch(etude_loop *loop) {
  /* Running statistics wait for the update even if a listener reads a value before it. */
  etude_tape *tape = &loop->state.ctx->tape;
  loop->in_batch = tape->holds_commits = true;
  const etude_status status = train(loop);
  tape->holds_commits = false;
  loop->in_batch = loop->state.replay_wanted = false;
  loop->state.replay = 0;

  /* The batch did not happen, so its running statistics must not be committed later. */
  if (status) etude_tape_drop_commits(loop->state.ctx);
  return status;
}
