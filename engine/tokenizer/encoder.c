/* An encoder's life, and the last stages of a request: truncation and the template. */
#include "tokenizer/encoder.h"

etude_status etude_encoder_open(etude_tokenizer *tokenizer, etude_error *error,
                                etude_encoder **out) {
  etude_encoder *self = etude_allocate(&tokenizer->allocator, 1, sizeof *self);
  if (!self) return etude_tokenizer_no_memory(error);
  self->tokenizer = etude_tokenizer_retain(tokenizer);
  self->allocator = &tokenizer->allocator;
  self->normalizer.steps = tokenizer->normalizer_steps;
  self->cache = etude_allocate(self->allocator, 1 << ETUDE_CACHE_BITS, sizeof *self->cache);

  etude_status status = self->cache ? ETUDE_OK : etude_tokenizer_no_memory(error);
  for (size_t i = 0; i <= tokenizer->split_count; i++) self->stages[i].encoder = self;
  for (size_t i = 0; i < tokenizer->split_count && !status; i++) {
    self->stages[i].keeps_gaps = tokenizer->splits[i].keeps_gaps;
    status = etude_matcher_open(tokenizer->splits[i].pattern, error, &self->stages[i].matcher);
  }
  if (status)
    etude_encoder_close(self);
  else
    *out = self;
  return status;
}

void etude_encoder_close(etude_encoder *encoder) {
  if (!encoder) return;
  etude_tokenizer *tokenizer = encoder->tokenizer;
  const etude_allocator *allocator = encoder->allocator;
  for (size_t i = 0; i < tokenizer->split_count; i++)
    etude_matcher_close(encoder->stages[i].matcher);
  etude_normalizer_free(allocator, &encoder->normalizer);
  etude_free(allocator, encoder->prefixed.items);
  etude_free(allocator, encoder->spelt.items);
  etude_free(allocator, encoder->symbols.items);
  etude_free(allocator, encoder->merges.items);
  etude_free(allocator, encoder->cache);
  etude_free(allocator, encoder->ids.items);
  etude_free(allocator, encoder->result.items);
  etude_free(allocator, encoder->type_ids.items);
  etude_free(allocator, encoder);
  etude_tokenizer_release(tokenizer);
}

/* Shortens the longer until they fit or are level, and then both. An odd place goes to the longer,
 * or to the second of equals. */
static void truncate_lengths(size_t lengths[2], size_t room) {
  if (lengths[0] + lengths[1] <= room) return;
  const int shorter = lengths[0] > lengths[1] ? 1 : 0;
  if (lengths[shorter] > room / 2) lengths[shorter] = room / 2;
  lengths[1 - shorter] = room - lengths[shorter];
}

/* There must be room. */
static void append(etude_encoder *self, const int32_t *ids, size_t count, uint8_t type_id) {
  memcpy(self->result.items + self->result.count, ids, count * sizeof *ids);
  memset(self->type_ids.items + self->result.count, type_id, count);
  self->result.count += count;
}

etude_status etude_encode(etude_encoder *encoder, etude_error *error,
                          const etude_encode_request *request, etude_tokens *out) {
  const etude_tokenizer *tokenizer = encoder->tokenizer;
  const bool is_pair = request->pair.text != NULL;
  const etude_template *template = is_pair ? &tokenizer->pair : &tokenizer->single;
  const size_t extra = request->bare ? 0 : template->count - (is_pair ? 2 : 1);
  if (request->max_length && request->max_length < extra)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "max_length is %zu, but the tokenizer adds %zu special tokens",
                      request->max_length, extra);

  encoder->error = error;
  encoder->literal = request->literal;
  encoder->ids.count = 0;
  ETUDE_TRY(etude_encode_text(encoder, request->text, request->max_length));
  const size_t starts[] = {0, encoder->ids.count};
  if (is_pair) ETUDE_TRY(etude_encode_text(encoder, request->pair, request->max_length));
  size_t lengths[] = {starts[1], encoder->ids.count - starts[1]};
  if (request->max_length) truncate_lengths(lengths, request->max_length - extra);

  encoder->result.count = 0;
  const size_t room = lengths[0] + lengths[1] + extra + 1; /* so that no list is NULL */
  if (!ETUDE_RESERVE(encoder->allocator, &encoder->result, room) ||
      !ETUDE_RESERVE(encoder->allocator, &encoder->type_ids, room))
    return etude_tokenizer_no_memory(error);
  for (size_t i = 0; i < template->count; i++) {
    const etude_template_part *part = &template->parts[i];
    const int text = part->id == ETUDE_SECOND_TEXT ? 1 : 0;
    if (part->id < 0 && lengths[text])
      append(encoder, encoder->ids.items + starts[text], lengths[text], part->type_id);
    else if (part->id >= 0 && !request->bare)
      append(encoder, &part->id, 1, part->type_id);
  }
  *out = (etude_tokens){encoder->result.items, encoder->type_ids.items, encoder->result.count};
  return ETUDE_OK;
}
