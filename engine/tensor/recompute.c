#include "tensor/recompute.h"

#include "tensor/context.h"

typedef struct noted_call {
  etude_call call; /* holds its tensors */
  bool in_place;
  unsigned outside;                    /* the inputs that the region did not make */
  uint64_t versions[ETUDE_MAX_INPUTS]; /* of those */
} noted_call;

struct etude_region {
  int references;
  uint64_t number;
  ETUDE_LIST(noted_call) calls;
};

etude_status etude_region_open(etude_context *ctx) {
  ctx->region = etude_allocate(&ctx->allocator, 1, sizeof *ctx->region);
  if (!ctx->region) return etude_out_of_memory(ctx, "an activation checkpoint");
  *ctx->region = (etude_region){.references = 1, .number = ++ctx->regions_opened};
  return ETUDE_OK;
}

void etude_region_close(etude_context *ctx) {
  etude_region_release(ctx, ctx->region);
  ctx->region = NULL;
}

etude_region *etude_region_retain(etude_region *region) {
  if (region) region->references++;
  return region;
}

static void forget_calls(etude_context *ctx, etude_region *region) {
  for (size_t i = 0; i < region->calls.count; i++) {
    const etude_call *call = &region->calls.items[i].call;
    for (int in = 0; in < ETUDE_MAX_INPUTS; in++) etude_tensor_release(ctx, call->in[in]);
    for (int out = 0; out < ETUDE_MAX_OUTPUTS; out++) etude_tensor_release(ctx, call->out[out]);
  }
  region->calls.count = 0;
}

void etude_region_release(etude_context *ctx, etude_region *region) {
  if (!region || --region->references) return;
  forget_calls(ctx, region);
  etude_free(&ctx->allocator, region->calls.items);
  etude_free(&ctx->allocator, region);
}

static bool was_made_inside(const etude_context *ctx, const etude_storage *storage) {
  return storage && ctx->region && storage->made_in == ctx->region->number;
}

etude_tensor *etude_region_stand_in(etude_context *ctx, const etude_tensor *x) {
  etude_tensor model = *x;
  if (was_made_inside(ctx, x->storage)) model.storage = x->storage->twin;
  return etude_alias(ctx, &model, x->layout, x->offset);
}

/* The open frame holds the twin until the noted call does. */
static void give_twin(etude_context *ctx, etude_storage *storage) {
  const int64_t bytes = (int64_t)storage->bytes;
  const etude_tensor *twin = etude_new(ctx, etude_row_major(ETUDE_UINT8, 1, &bytes));
  if (etude_failed(ctx)) return;
  storage->made_in = ctx->region->number;
  storage->twin = twin->storage;
}

/* A write to a tensor from outside has had its effect, and must not have it twice. */
static bool writes_inside(etude_context *ctx, const etude_call *call) {
  for (int i = 0; i < ETUDE_MAX_OUTPUTS && !etude_failed(ctx); i++) {
    etude_storage *storage = call->out[i] ? call->out[i]->storage : NULL;
    if (!storage || was_made_inside(ctx, storage)) continue;
    if (storage->address || storage->part || storage->buffer != ETUDE_OFF_TAPE) return false;
    give_twin(ctx, storage);
  }
  return call->out[0] && !etude_failed(ctx);
}

static etude_tensor *hold_stand_in(etude_context *ctx, const etude_tensor *x) {
  etude_tensor *stand_in = x ? etude_region_stand_in(ctx, x) : NULL;
  return etude_failed(ctx) ? NULL : etude_tensor_retain(stand_in);
}

void etude_region_note(etude_context *ctx, const etude_call *call, bool in_place) {
  etude_region *region = ctx->region;
  if (!ETUDE_RESERVE(&ctx->allocator, &region->calls, 1))
    etude_abandon(ctx, etude_out_of_memory(ctx, "an activation checkpoint"));
  if (!writes_inside(ctx, call)) return;

  noted_call *noted = &region->calls.items[region->calls.count++];
  *noted = (noted_call){.call = *call, .in_place = in_place};
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) {
    const etude_storage *storage = call->in[i] ? call->in[i]->storage : NULL;
    noted->call.in[i] = hold_stand_in(ctx, call->in[i]);
    if (!storage || was_made_inside(ctx, storage) || etude_failed(ctx)) continue;
    noted->outside |= ETUDE_INPUT(i);
    noted->versions[i] = storage->version;
  }
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) {
    noted->call.out[i] = hold_stand_in(ctx, call->out[i]);
    if (in_place && noted->call.out[i]) noted->call.out[i]->storage->version++;
  }
}

etude_status etude_region_check(etude_context *ctx, const etude_region *region) {
  if (region == ctx->region)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "backward cannot run inside the etude.checkpoint that made its values");
  for (size_t i = 0; i < region->calls.count; i++) {
    const noted_call *noted = &region->calls.items[i];
    for (int in = 0; in < ETUDE_MAX_INPUTS; in++) {
      const etude_tensor *input = noted->call.in[in];
      if (noted->outside & ETUDE_INPUT(in) && input->storage->version != noted->versions[in])
        return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                          "backward: etude.checkpoint must run %s again, but its %s has since "
                          "been overwritten in place; write to a :clone() of it, or write after "
                          "backward",
                          noted->call.op->name, etude_describe(&input->layout).text);
    }
  }
  return ETUDE_OK;
}

void etude_region_replay(etude_context *ctx, etude_region *region) {
  for (size_t i = 0; i < region->calls.count; i++)
    etude_record_again(ctx, &region->calls.items[i].call, region->calls.items[i].in_place);
  if (!etude_failed(ctx)) forget_calls(ctx, region);
}
