#include "train/listeners.h"

static bool closes_a_pair(etude_event event) {
  return event == ETUDE_EVENT_AFTER_FORWARD || event == ETUDE_EVENT_AFTER_LOSS ||
         event == ETUDE_EVENT_AFTER_BACKWARD || event == ETUDE_EVENT_AFTER_TRAIN_BATCH ||
         event == ETUDE_EVENT_EVAL_AFTER_FORWARD || event == ETUDE_EVENT_PREDICT_AFTER_FORWARD;
}

static void subscribe(etude_listeners *listeners, const etude_listener *listener, etude_event event,
                      uint64_t stream) {
  const bool unwinds = listener->role == ETUDE_ALGORITHM && closes_a_pair(event);
  const int64_t role = event == ETUDE_EVENT_INIT ? -(int64_t)listener->role : listener->role;
  const int64_t phase = unwinds ? -(int64_t)listener->phase : listener->phase;

  etude_subscription *items = listeners->by_event[event].items;
  size_t at = listeners->by_event[event].count++;
  for (; at > 0; at--) {
    const int64_t *earlier = items[at - 1].rank;
    if (earlier[0] < role || (earlier[0] == role && earlier[1] < phase)) break;
    if (earlier[0] == role && earlier[1] == phase && !unwinds) break;
    items[at] = items[at - 1];
  }
  items[at] =
      (etude_subscription){listener->handlers[event], listener->user, {role, phase}, stream};
}

etude_status etude_listeners_add(etude_listeners *listeners, etude_state *state,
                                 const etude_listener *listener) {
  etude_context *ctx = state->ctx;
  if (state->event != ETUDE_NO_EVENT)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "a listener cannot be added during %s",
                      etude_event_names[state->event]);
  bool fits = ETUDE_RESERVE(&ctx->allocator, &listeners->names, 1);
  for (int event = 0; event < ETUDE_EVENT_COUNT && fits; event++)
    if (listener->handlers[event])
      fits = ETUDE_RESERVE(&ctx->allocator, &listeners->by_event[event], 1);
  if (!fits) return etude_out_of_memory(ctx, "a listener");

  /* By name and not by position, so that adding one listener changes no other's draws. */
  const uint64_t name = etude_hash(etude_hash_text(listener->name), listener->role);
  uint64_t namesakes = 0;
  for (size_t i = 0; i < listeners->names.count; i++)
    namesakes += listeners->names.items[i] == name;
  listeners->names.items[listeners->names.count++] = name;

  for (int event = 0; event < ETUDE_EVENT_COUNT; event++)
    if (listener->handlers[event])
      subscribe(listeners, listener, (etude_event)event, etude_hash(name, namesakes));
  return ETUDE_OK;
}

etude_random_place etude_enter_random_place(etude_state *state, uint64_t stream,
                                            uint64_t occasion) {
  uint64_t key = etude_hash(stream, occasion);
  key = etude_hash(key, (uint64_t)state->timestamp.batch);
  key = etude_hash(key, (uint64_t)state->pass);
  const bool training = state->pass == ETUDE_TRAINING;
  key =
      etude_hash(key, (uint64_t)(training ? state->replay : etude_state_pass_clock(state)->batch));
  return etude_random_enter(state->ctx, key, state->first_row);
}

etude_status etude_listeners_raise(const etude_listeners *listeners, etude_state *state,
                                   etude_event event) {
  const etude_event outer = state->event;
  state->event = event;
  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < listeners->by_event[event].count && !status; i++) {
    const etude_subscription *subscription = &listeners->by_event[event].items[i];
    const uint64_t occasion = etude_hash_text(etude_event_names[event]);
    const etude_random_place place =
        etude_enter_random_place(state, subscription->stream, occasion);
    status = subscription->handler(state, event, subscription->user);
    etude_random_leave(state->ctx, place);
  }
  state->event = outer;
  return status;
}

void etude_listeners_close(etude_listeners *listeners, etude_context *ctx) {
  for (int event = 0; event < ETUDE_EVENT_COUNT; event++)
    etude_free(&ctx->allocator, listeners->by_event[event].items);
  etude_free(&ctx->allocator, listeners->names.items);
  *listeners = (etude_listeners){0};
}
