#include "program/decoder.h"

#include "ops/rules.h"
#include "program/causality.h"
#include "program/sampling.h"
#include "tensor/transfer.h"

#include <string.h>

enum { POSITION_AXIS = 2, MAX_VOCABULARY = 1 << 26 };

typedef struct cache {
  etude_tensor *keys, *values; /* [1, heads, capacity, width] */
} cache;

struct etude_decoder {
  const etude_program *program;
  etude_tensor **constants;
  bool *varies;  /* for each value */
  cache *caches; /* likewise */
  bool is_cached;

  int64_t *tokens;
  int64_t capacity, length;
  int64_t seen; /* how many of the tokens the caches hold */
  uint64_t draws;

  int64_t vocabulary;
  float *logits;
  int64_t *order;
};

/* Stores the new positions, and returns all so far. */
static etude_tensor *extend(etude_context *ctx, const etude_decoder *decoder, etude_tensor **slot,
                            etude_tensor *recent) {
  if (!*slot) {
    etude_layout shape = recent->layout;
    shape.shape[POSITION_AXIS] = decoder->capacity;
    const etude_layout layout = etude_row_major(shape.dtype, shape.rank, shape.shape);
    etude_tensor *empty = etude_zeros_like(ctx, &layout);
    if (etude_failed(ctx)) return empty;
    *slot = etude_tensor_retain(empty);
  }
  const int64_t count = decoder->length - decoder->seen;
  etude_assign(ctx, etude_slice(ctx, *slot, POSITION_AXIS, decoder->seen, count, 1), recent);
  return etude_slice(ctx, *slot, POSITION_AXIS, 0, decoder->length, 1);
}

static etude_tensor *compute_recent(etude_context *ctx, size_t number, etude_operands *operands,
                                    void *user) {
  const etude_decoder *decoder = user;
  const etude_program_value *value = &decoder->program->values[number];
  etude_tensor **in = operands->in;
  for (size_t i = 0; i < operands->count; i++) {
    const etude_argument *argument = &value->arguments[i];
    if (argument->kind != ETUDE_ARGUMENT_VALUE || decoder->varies[argument->value]) continue;
    const int axis = etude_length_axis(&decoder->program->values[argument->value]);
    if (axis >= 0)
      in[i] = etude_slice(ctx, in[i], axis, decoder->seen, decoder->length - decoder->seen, 1);
  }
  if (value->instruction->reach == ETUDE_REACH_EARLIER) {
    in[ETUDE_KEY] = extend(ctx, decoder, &decoder->caches[number].keys, in[ETUDE_KEY]);
    in[ETUDE_VALUE] = extend(ctx, decoder, &decoder->caches[number].values, in[ETUDE_VALUE]);
  }
  return etude_failed(ctx) ? etude_invalid(ctx) : value->instruction->replay(ctx, operands);
}

static etude_status read_last_logits(etude_context *ctx, etude_decoder *decoder) {
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  const int64_t shape[] = {1, decoder->length - decoder->seen};
  etude_tensor *input =
      etude_from_host(ctx, etude_row_major(ETUDE_INT64, 2, shape), decoder->tokens + decoder->seen);
  const etude_execution execution = {
      .inputs = &input,
      .constants = decoder->constants,
      .extent = {1, decoder->length},
      .is_recent = decoder->is_cached ? decoder->varies : NULL,
      .recent = shape[1],
      .intercept = compute_recent,
      .user = decoder,
  };

  etude_tensor *logits = NULL;
  if (!etude_failed(ctx))
    etude_abandon(ctx, etude_program_execute(ctx, decoder->program, &execution, &logits));
  if (logits) {
    etude_tensor *last = etude_cast(ctx, etude_select(ctx, logits, 1, shape[1] - 1), ETUDE_FLOAT32);
    if (!etude_failed(ctx)) etude_abandon(ctx, etude_to_host(ctx, last, decoder->logits));
  }
  etude_tensor_release(ctx, logits);
  return etude_frame_close(ctx, frame);
}

void etude_decoder_append(etude_decoder *decoder, int64_t token) {
  /* Dropping one token at a time would move every position, and so void the cache at each step. */
  if (decoder->length == decoder->capacity) {
    const int64_t dropped = (decoder->capacity + 3) / 4;
    decoder->length -= dropped;
    memmove(decoder->tokens, decoder->tokens + dropped, (size_t)decoder->length * sizeof token);
    decoder->seen = 0;
  }
  decoder->tokens[decoder->length++] = token;
}

etude_status etude_decoder_next(etude_context *ctx, etude_decoder *decoder,
                                const etude_sampling *sampling, int64_t *token) {
  if (!decoder->length)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "there is no token to continue from");
  ETUDE_TRY(read_last_logits(ctx, decoder));

  const uint64_t bits = etude_hash(etude_hash(0, sampling->seed), decoder->draws++);
  const double uniform = (double)(bits >> 11) * 0x1p-53;
  const bool is_padded = sampling->tokens && sampling->tokens < decoder->vocabulary;
  const int64_t choices = is_padded ? sampling->tokens : decoder->vocabulary;
  *token = etude_sample(decoder->logits, decoder->order, choices, sampling, uniform);
  if (*token < 0)
    return etude_fail(&ctx->error, ETUDE_ERR_DATA,
                      "the model's scores are not finite, so no token can be drawn");
  if (decoder->is_cached) decoder->seen = decoder->length;
  etude_decoder_append(decoder, *token);
  return ETUDE_OK;
}

static bool is_sequence(const etude_program_value *value, int rank) {
  const etude_formula length = {.length = 1};
  return value->rank == rank && etude_length_axis(value) == 1 &&
         memcmp(&value->shape[1], &length, sizeof length) == 0 &&
         etude_evaluate(value->shape[0], (etude_extent){1, 1}) == 1;
}

/* 0 unless the program is a language model's. */
static int64_t vocabulary_of(const etude_program *program) {
  if (program->ports[ETUDE_PORT_INPUT] != 1 || program->ports[ETUDE_PORT_OUTPUT] != 1) return 0;
  const etude_program_value *input = &program->values[0];
  const etude_program_value *output = &program->values[program->outputs[0].value];
  if (input->dtype != ETUDE_INT64 || !is_sequence(input, 2) || !is_sequence(output, 3)) return 0;
  return etude_evaluate(output->shape[2], (etude_extent){1, 1});
}

static etude_status prepare(etude_context *ctx, etude_decoder *decoder,
                            etude_tensor *const *constants) {
  const etude_allocator *allocator = &ctx->allocator;
  const etude_program *program = decoder->program;
  const size_t constant_count = program->ports[ETUDE_PORT_CONSTANT];
  decoder->constants = etude_allocate(allocator, constant_count, sizeof(etude_tensor *));
  decoder->varies = etude_allocate(allocator, program->value_count, sizeof *decoder->varies);
  decoder->caches = etude_allocate(allocator, program->value_count, sizeof *decoder->caches);
  decoder->tokens = etude_allocate(allocator, (size_t)decoder->capacity, sizeof *decoder->tokens);
  decoder->logits = etude_allocate(allocator, (size_t)decoder->vocabulary, sizeof(float));
  decoder->order = etude_allocate(allocator, (size_t)decoder->vocabulary, sizeof(int64_t));
  if (!decoder->constants || !decoder->varies || !decoder->caches || !decoder->tokens ||
      !decoder->logits || !decoder->order)
    return etude_out_of_memory(ctx, "a decoder");

  for (size_t i = 0; i < constant_count; i++)
    decoder->constants[i] = etude_tensor_retain(constants[i]);
  ETUDE_TRY(etude_find_causality(ctx, program, decoder->varies, &decoder->is_cached));
  decoder->is_cached = decoder->is_cached && decoder->varies[program->outputs[0].value];
  return ETUDE_OK;
}

etude_status etude_decoder_open(etude_context *ctx, const etude_program *program,
                                etude_tensor *const *constants, int64_t capacity,
                                etude_decoder **out) {
  const int64_t vocabulary = vocabulary_of(program);
  if (vocabulary < 1 || vocabulary > MAX_VOCABULARY || capacity < 1)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "this model cannot generate: it must take only token ids of any length, "
                      "and give logits of shape [batch, length, vocabulary]");

  etude_decoder *decoder = etude_allocate(&ctx->allocator, 1, sizeof *decoder);
  if (!decoder) return etude_out_of_memory(ctx, "a decoder");
  *decoder = (etude_decoder){.program = program, .capacity = capacity, .vocabulary = vocabulary};
  const etude_status status = prepare(ctx, decoder, constants);
  if (status)
    etude_decoder_close(ctx, decoder);
  else
    *out = decoder;
  return status;
}

bool etude_decoder_is_cached(const etude_decoder *decoder) {
  return decoder->is_cached;
}

void etude_decoder_close(etude_context *ctx, etude_decoder *decoder) {
  if (!decoder) return;
  const etude_program *program = decoder->program;
  for (size_t i = 0; decoder->constants && i < program->ports[ETUDE_PORT_CONSTANT]; i++)
    etude_tensor_release(ctx, decoder->constants[i]);
  for (size_t i = 0; decoder->caches && i < program->value_count; i++) {
    etude_tensor_release(ctx, decoder->caches[i].keys);
    etude_tensor_release(ctx, decoder->caches[i].values);
  }
  void *const blocks[] = {decoder->constants, decoder->varies, decoder->caches, decoder->tokens,
                          decoder->logits,    decoder->order,  decoder};
  for (size_t i = 0; i < ETUDE_COUNT_OF(blocks); i++) etude_free(&ctx->allocator, blocks[i]);
}
