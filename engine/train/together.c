/* What the loops of several ranks do together. */
#include "distributed/shards.h"
#include "train/parts.h"

typedef struct proposal {
  etude_time duration;
  bool is_new;
} proposal;

static bool is_alone(const etude_loop *loop) {
  return loop->state.ctx->ranks.size == 1;
}

etude_status etude_loop_agree_on_duration(etude_loop *loop) {
  if (is_alone(loop)) return ETUDE_OK;
  etude_state *state = &loop->state;
  const etude_time own = state->max_duration, agreed = loop->agreed_duration;
  const proposal offer = {own, own.value != agreed.value || own.unit != agreed.unit};
  ETUDE_TRY(etude_ranks_exchange(state->ctx, "the decision to go on", &offer, sizeof offer));
  for (int rank = state->ctx->ranks.size - 1; rank >= 0; rank--) {
    const proposal *other = etude_ranks_exchanged(state->ctx, rank);
    if (other->is_new) state->max_duration = loop->agreed_duration = other->duration;
  }
  return ETUDE_OK;
}

etude_status etude_loop_agree_on_seconds(etude_loop *loop, double *seconds) {
  if (is_alone(loop)) return ETUDE_OK;
  ETUDE_TRY(etude_ranks_exchange(loop->state.ctx, "the end of a batch", seconds, sizeof *seconds));
  *seconds = *(const double *)etude_ranks_exchanged(loop->state.ctx, 0);
  return ETUDE_OK;
}

etude_status etude_loop_combine(etude_loop *loop) {
  const bool is_split = !is_alone(loop) && loop->state.pass != ETUDE_PREDICTING;
  return is_split ? etude_loop_act(loop, ETUDE_ACTION_COMBINE) : ETUDE_OK;
}

/* One at a time, and with nothing idle beside it, or this would be the peak of the whole run. */
static etude_status make_whole(etude_context *ctx, etude_tensor *parameter) {
  if (!etude_is_sharded(parameter)) return ETUDE_OK;
  etude_pool_trim(ctx);
  const etude_frame frame = etude_frame_open(ctx);
  etude_unshard(ctx, parameter);
  ETUDE_TRY(etude_frame_close(ctx, frame));
  return etude_tape_run(ctx);
}

static etude_status keep_own_part(etude_context *ctx, etude_tensor *parameter) {
  const etude_frame frame = etude_frame_open(ctx);
  etude_shard(ctx, parameter);
  return etude_frame_close(ctx, frame);
}

etude_status etude_loop_shard_parameters(etude_loop *loop, bool shards) {
  if (is_alone(loop) || loop->parallelism.sharding != ETUDE_FULL_SHARD) return ETUDE_OK;
  etude_context *ctx = loop->state.ctx;
  for (size_t o = 0; o < loop->optimizers.count; o++) {
    const etude_optimizer *optimizer = loop->optimizers.items[o];
    for (size_t i = 0; i < optimizer->parameters.count; i++)
      ETUDE_TRY((shards ? keep_own_part : make_whole)(ctx, optimizer->parameters.items[i].tensor));
  }
  return ctx->tape.nodes.count ? etude_tape_run(ctx) : ETUDE_OK;
}

/* Backward comes to a model's last parameters first. */
static etude_status add_parameters(const etude_loop *loop, etude_reducer *reducer) {
  for (size_t o = 0; o < loop->optimizers.count; o++) {
    const etude_optimizer *optimizer = loop->optimizers.items[o];
    for (size_t i = optimizer->parameters.count; i-- > 0;)
      ETUDE_TRY(etude_reducer_add(reducer, optimizer->parameters.items[i].tensor));
  }
  return ETUDE_OK;
}

static etude_status reduce(etude_loop *loop, etude_reducer *reducer, etude_tensor *seed) {
  ETUDE_TRY(add_parameters(loop, reducer));
  ETUDE_TRY(etude_reducer_backward(reducer, loop->state.loss, seed));
  if (reducer->ctx->met_new_leaf) {
    ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_BIND));
    ETUDE_TRY(add_parameters(loop, reducer));
  }
  return reducer->is_last || reducer->settings.sharding ? etude_reducer_finish(reducer) : ETUDE_OK;
}

etude_status etude_loop_reduce_backward(etude_loop *loop, etude_tensor *seed, bool is_last) {
  etude_reducer reducer = {
      .ctx = loop->state.ctx, .settings = loop->parallelism, .is_last = is_last};
  const etude_status status = reduce(loop, &reducer, seed);
  etude_reducer_close(&reducer);
  return status;
}
