/* Takes a text through the stages: added tokens, normalising, splitting, and the model. */
#include "text/characters.h"
#include "tokenizer/encoder.h"

/* Two loads that may overlap. With the length, they tell any two short words apart. */
static inline void key_of(etude_span word, uint64_t key[2]) {
  const uint8_t *bytes = (const uint8_t *)word.text;
  if (word.bytes >= sizeof(uint64_t)) {
    memcpy(&key[0], bytes, sizeof key[0]);
    memcpy(&key[1], bytes + word.bytes - sizeof key[1], sizeof key[1]);
  } else if (word.bytes >= sizeof(uint32_t)) {
    uint32_t halves[2];
    memcpy(&halves[0], bytes, sizeof halves[0]);
    memcpy(&halves[1], bytes + word.bytes - sizeof halves[1], sizeof halves[1]);
    key[0] = halves[0];
    key[1] = halves[1];
  } else {
    key[0] = bytes[0] | (uint64_t)bytes[word.bytes / 2] << 8;
    key[1] = bytes[word.bytes - 1];
  }
}

static etude_status run_model(etude_encoder *self, etude_span word) {
  const bool fits = self->tokenizer->is_wordpiece ? etude_wordpiece_encode(self, word)
                                                  : etude_bpe_encode(self, word);
  return fits ? ETUDE_OK : etude_tokenizer_no_memory(self->error);
}

static inline etude_status run_cached(etude_encoder *self, etude_span word) {
  if (!ETUDE_RESERVE(self->allocator, &self->ids, word.bytes + ETUDE_CACHED_IDS))
    return etude_tokenizer_no_memory(self->error);
  if (word.bytes > ETUDE_CACHED_WORD_BYTES) return run_model(self, word);

  uint64_t key[2];
  key_of(word, key);
  const uint64_t hash =
      (key[0] + word.bytes) * UINT64_C(0x9E3779B97F4A7C15) + key[1] * UINT64_C(0xBF58476D1CE4E5B9);
  etude_cached_word *cached = &self->cache[hash >> (64 - ETUDE_CACHE_BITS)];
  const size_t first = self->ids.count;
  if (cached->bytes == word.bytes && cached->key[0] == key[0] && cached->key[1] == key[1]) {
    memcpy(self->ids.items + first, cached->ids, sizeof cached->ids);
    self->ids.count += cached->count;
    return ETUDE_OK;
  }

  ETUDE_TRY(run_model(self, word));
  const size_t count = self->ids.count - first;
  if (count <= ETUDE_CACHED_IDS) {
    *cached = (etude_cached_word){{key[0], key[1]}, (uint16_t)word.bytes, (uint16_t)count, {0}};
    memcpy(cached->ids, self->ids.items + first, count * sizeof *cached->ids);
  }
  return ETUDE_OK;
}

static etude_status encode_word(void *encoder, etude_span word) {
  etude_encoder *self = encoder;
  if (self->has_enough) return ETUDE_OK;
  const etude_status status = run_cached(self, word);
  self->has_enough = self->ids.count >= self->enough;
  return status;
}

static etude_status split_into_words(etude_encoder *self, etude_span text) {
  const etude_tokenizer *tokenizer = self->tokenizer;
  const etude_word_sink words = {encode_word, self, self->error};
  if (tokenizer->is_wordpiece) return etude_split_like_bert(text, &words);
  if (tokenizer->adds_prefix_space && text.text[0] != ' ') {
    self->prefixed.count = 0;
    if (!etude_append_bytes(self->allocator, &self->prefixed, (etude_span){" ", 1}) ||
        !etude_append_bytes(self->allocator, &self->prefixed, text))
      return etude_tokenizer_no_memory(self->error);
    text = etude_bytes_span(&self->prefixed);
  }
  return tokenizer->splits_like_gpt2 ? etude_split_like_gpt2(text, &words)
                                     : encode_word(self, text);
}

static etude_status run_split_stage(void *split_stage, etude_span text) {
  etude_split_stage *stage = split_stage;
  etude_encoder *self = stage->encoder;
  if (!stage->matcher) return split_into_words(self, text);
  const etude_word_sink next = {run_split_stage, stage + 1, self->error};
  return etude_split_by_pattern(stage->matcher, stage->keeps_gaps, text, &next);
}

static size_t skip_spaces_back(etude_span text, size_t at, size_t limit) {
  while (at > limit) {
    const etude_character last = etude_character_before(text, at);
    if (!etude_is_white_space(last.code)) break;
    at -= last.bytes;
  }
  return at;
}

static size_t skip_spaces(etude_span text, size_t at) {
  while (at < text.bytes) {
    const etude_character next = etude_character_at(text, at);
    if (!etude_is_white_space(next.code)) break;
    at += next.bytes;
  }
  return at;
}

/* Gives the tokens of `set` their ids, and what lies between them to `rest`. */
static etude_status cut_out(etude_encoder *self, const etude_added_tokens *set, etude_span text,
                            etude_status (*rest)(etude_encoder *, etude_span)) {
  size_t done = 0;
  size_t start = 0;
  size_t end = 0;
  for (const etude_added_token *token;
       (token = etude_added_tokens_find(set, text, end, &start, &end));) {
    if (token->is_special && self->literal) continue;
    if (token->strips_left) start = skip_spaces_back(text, start, done);
    if (done < start) ETUDE_TRY(rest(self, etude_span_between(text, done, start)));
    if (self->has_enough) return ETUDE_OK;
    if (!ETUDE_RESERVE(self->allocator, &self->ids, 1))
      return etude_tokenizer_no_memory(self->error);
    self->ids.items[self->ids.count++] = token->id;
    done = token->strips_right ? skip_spaces(text, end > done ? end : done) : end;
  }
  return done < text.bytes ? rest(self, etude_span_between(text, done, text.bytes)) : ETUDE_OK;
}

static etude_status split(etude_encoder *self, etude_span text) {
  return run_split_stage(self->stages, text);
}

static etude_status normalize_and_split(etude_encoder *self, etude_span text) {
  if (self->normalizer.steps) {
    ETUDE_TRY(etude_normalize(self->allocator, self->error, &self->normalizer, text));
    text = etude_bytes_span(&self->normalizer.text);
  }
  return cut_out(self, &self->tokenizer->normalized_tokens, text, split);
}

etude_status etude_encode_text(etude_encoder *encoder, etude_span text, size_t wanted) {
  if (text.bytes > ETUDE_MAX_ENCODED_BYTES)
    return etude_fail(encoder->error, ETUDE_ERR_ARGUMENT,
                      "a text of %zu bytes is over the limit of %d; encode it in parts", text.bytes,
                      ETUDE_MAX_ENCODED_BYTES);
  encoder->enough = wanted ? encoder->ids.count + wanted : SIZE_MAX;
  encoder->has_enough = false;
  return cut_out(encoder, &encoder->tokenizer->raw_tokens, text, normalize_and_split);
}
