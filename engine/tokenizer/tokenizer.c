#include "tokenizer/fields.h"
#include "tokenizer/parts.h"

static etude_status keep_json(etude_tokenizer *self, etude_error *error, const json_t *root,
                              etude_span text) {
  char *written = NULL;
  if (!text.text) {
    const etude_status status =
        etude_json_write(error, root, 0, ETUDE_MAX_TOKENIZER_VALUES, &written);
    if (status) return etude_fail(error, status, "the tokenizer %s", error->message);
    text = (etude_span){written, strlen(written)};
  }
  const bool fits = etude_append_bytes(&self->allocator, &self->json, text);
  etude_json_free_text(written);
  return fits ? ETUDE_OK : etude_tokenizer_no_memory(error);
}

static etude_status read_parts(etude_tokenizer *self, etude_error *error, const json_t *root,
                               const json_t *config) {
  const json_t *model = json_object_get(root, "model");
  if (!json_is_object(model))
    return etude_fail(error, ETUDE_ERR_DATA, "it has no 'model', so it is not a tokenizer.json");
  if (etude_json_field(root, "version") && !etude_json_says(root, "version", "1.0"))
    return etude_fail(error, ETUDE_ERR_DATA, "only version 1.0 of tokenizer.json is supported");
  ETUDE_TRY(etude_read_model(self, error, model));
  ETUDE_TRY(etude_read_stages(self, error, root));
  ETUDE_TRY(etude_read_added_tokens(self, error, etude_json_field(root, "added_tokens")));
  self->facts.vocab_size = (int32_t)self->tokens.count;
  ETUDE_TRY(etude_read_template(self, error, etude_json_field(root, "post_processor")));
  ETUDE_TRY(etude_read_roles(self, error, config));
  ETUDE_TRY(etude_prepare_decoding(self, error));
  ETUDE_TRY(etude_find_cuts(self, error, root));
  self->facts.digest = etude_tokenizer_digest(self);
  return ETUDE_OK;
}

etude_status etude_tokenizer_from_json(const etude_allocator *allocator, etude_error *error,
                                       const json_t *root, etude_span text, const json_t *config,
                                       etude_tokenizer **out) {
  etude_tokenizer *self = etude_allocate(allocator, 1, sizeof *self);
  if (!self) return etude_tokenizer_no_memory(error);
  atomic_init(&self->references, 1);
  self->allocator = *allocator;

  etude_status status = read_parts(self, error, root, config);
  if (!status) status = keep_json(self, error, root, text);
  if (status)
    etude_tokenizer_release(self);
  else
    *out = self;
  return status;
}

etude_status etude_tokenizer_define(etude_tokenizer *self, etude_error *error, etude_span word,
                                    int64_t id) {
  if (id < 0 || id >= ETUDE_MAX_VOCAB_SIZE)
    return etude_fail(error, ETUDE_ERR_DATA, "the id of '%.100s' must be from 0 to %d", word.text,
                      ETUDE_MAX_VOCAB_SIZE - 1);
  const etude_allocator *allocator = &self->allocator;
  while (self->tokens.count <= (size_t)id) {
    if (!ETUDE_RESERVE(allocator, &self->tokens, 1)) return etude_tokenizer_no_memory(error);
    self->tokens.items[self->tokens.count++] = (etude_token){.word = -1};
  }
  etude_token *token = &self->tokens.items[id];
  if (token->word >= 0)
    return etude_fail(error, ETUDE_ERR_DATA, "'%.100s' has the id %d, and so has another token",
                      word.text, (int)id);
  token->word = etude_word_table_add(allocator, &self->words, word);
  if (token->word < 0 || !ETUDE_RESERVE(allocator, &self->word_ids, 1))
    return etude_tokenizer_no_memory(error);
  self->word_ids.items[self->word_ids.count++] = (int32_t)id;
  return ETUDE_OK;
}

etude_tokenizer *etude_tokenizer_retain(etude_tokenizer *tokenizer) {
  atomic_fetch_add(&tokenizer->references, 1);
  return tokenizer;
}

void etude_tokenizer_release(etude_tokenizer *tokenizer) {
  if (!tokenizer || atomic_fetch_sub(&tokenizer->references, 1) > 1) return;
  const etude_allocator allocator = tokenizer->allocator;
  for (size_t i = 0; i < tokenizer->split_count; i++)
    etude_pattern_close(tokenizer->splits[i].pattern);
  etude_added_tokens_free(&allocator, &tokenizer->raw_tokens);
  etude_added_tokens_free(&allocator, &tokenizer->normalized_tokens);
  etude_word_table_free(&allocator, &tokenizer->words);
  etude_free(&allocator, tokenizer->json.items);
  etude_free(&allocator, tokenizer->word_ids.items);
  etude_free(&allocator, tokenizer->tokens.items);
  etude_free(&allocator, tokenizer->pieces.items);
  etude_free(&allocator, tokenizer->bpe.merges.items);
  etude_free(&allocator, tokenizer->bpe.ranks.slots);
  etude_free(&allocator, tokenizer->wordpiece.prefix.items);
  etude_free(&allocator, tokenizer);
}

const etude_tokenizer_facts *etude_tokenizer_describe(const etude_tokenizer *tokenizer) {
  return &tokenizer->facts;
}

bool etude_tokenizer_token(const etude_tokenizer *tokenizer, int64_t id, etude_span *out) {
  if (id < 0 || (size_t)id >= tokenizer->tokens.count) return false;
  const int32_t word = tokenizer->tokens.items[id].word;
  if (word >= 0) *out = etude_word_table_at(&tokenizer->words, word);
  return word >= 0;
}

int32_t etude_tokenizer_id(const etude_tokenizer *tokenizer, etude_span token) {
  const int32_t word = etude_word_table_find(&tokenizer->words, token);
  return word < 0 ? ETUDE_NO_TOKEN : tokenizer->word_ids.items[word];
}

bool etude_tokenizer_is_special(const etude_tokenizer *tokenizer, int64_t id) {
  return id >= 0 && (size_t)id < tokenizer->tokens.count && tokenizer->tokens.items[id].is_special;
}
