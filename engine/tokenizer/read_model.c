/* The "model" of a tokenizer.json: its vocabulary, and how a word becomes tokens. */
#include "tokenizer/fields.h"
#include "tokenizer/parts.h"

enum { LONGEST_PIECE = 1024 };

static etude_status read_vocabulary(etude_tokenizer *self, etude_error *error, json_t *vocab) {
  if (!json_object_size(vocab))
    return etude_fail(error, ETUDE_ERR_DATA, "the vocabulary must map one token or more to ids");
  const char *token = NULL;
  json_t *id = NULL;
  json_object_foreach(vocab, token, id) {
    const etude_span word = {token, strlen(token)};
    ETUDE_TRY(etude_tokenizer_define(self, error, word,
                                     json_is_integer(id) ? json_integer_value(id) : -1));
    if (word.bytes > self->longest_model_word) self->longest_model_word = word.bytes;
  }
  self->model_words = self->word_ids.count;
  return ETUDE_OK;
}

static etude_status read_unknown(etude_tokenizer *self, etude_error *error, const json_t *model) {
  self->facts.unk_id = ETUDE_NO_TOKEN;
  const etude_span unknown = etude_json_span(json_object_get(model, "unk_token"));
  if (!unknown.text && !self->is_wordpiece) return ETUDE_OK;
  if (unknown.text) self->facts.unk_id = etude_model_id(self, unknown);
  if (self->facts.unk_id != ETUDE_NO_TOKEN) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "the vocabulary lacks its unknown token, '%.100s'",
                    unknown.text ? unknown.text : "");
}

static bool halves_of(const json_t *merge, etude_span halves[2]) {
  if (json_is_array(merge)) {
    halves[0] = etude_json_span(json_array_get(merge, 0));
    halves[1] = etude_json_span(json_array_get(merge, 1));
    return json_array_size(merge) == 2 && halves[0].bytes && halves[1].bytes;
  }
  const char *line = json_string_value(merge);
  const char *space = line ? strchr(line, ' ') : NULL;
  if (!space) return false;
  halves[0] = (etude_span){line, (size_t)(space - line)};
  halves[1] = (etude_span){space + 1, strlen(space + 1)};
  return halves[0].bytes && halves[1].bytes && !strchr(space + 1, ' ');
}

static etude_status read_merge(etude_tokenizer *self, etude_error *error, const json_t *given,
                               etude_byte_list *joined) {
  etude_bpe *bpe = &self->bpe;
  const size_t rank = bpe->merges.count;
  etude_span halves[2];
  if (!halves_of(given, halves))
    return etude_fail(error, ETUDE_ERR_DATA, "merge %zu is not two tokens", rank + 1);
  joined->count = 0;
  if (!etude_append_bytes(&self->allocator, joined, halves[0]) ||
      !etude_append_bytes(&self->allocator, joined, halves[1]))
    return etude_tokenizer_no_memory(error);

  const etude_span words[] = {halves[0], halves[1], etude_bytes_span(joined)};
  int32_t ids[ETUDE_COUNT_OF(words)];
  for (size_t i = 0; i < ETUDE_COUNT_OF(words); i++) {
    ids[i] = etude_model_id(self, words[i]);
    if (ids[i] == ETUDE_NO_TOKEN)
      return etude_fail(error, ETUDE_ERR_DATA, "merge %zu needs '%.*s', which the vocabulary lacks",
                        rank + 1, (int)words[i].bytes, words[i].text);
  }
  if (!ETUDE_RESERVE(&self->allocator, &bpe->merges, 1) ||
      !etude_pair_table_set(&self->allocator, &bpe->ranks, ids[0], ids[1], (int32_t)rank))
    return etude_tokenizer_no_memory(error);
  bpe->merges.items[bpe->merges.count++] = (etude_merge){ids[0], ids[1], ids[2]};
  return ETUDE_OK;
}

static bool is_switched_on(const json_t *value) {
  return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value);
}

static etude_status refuse_option(etude_error *error, const json_t *model, const char *name) {
  if (!is_switched_on(json_object_get(model, name))) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "BPE with '%s' is not supported", name);
}

static etude_status read_bpe(etude_tokenizer *self, etude_error *error, const json_t *model) {
  ETUDE_TRY(refuse_option(error, model, "dropout"));
  ETUDE_TRY(refuse_option(error, model, "byte_fallback"));
  ETUDE_TRY(refuse_option(error, model, "continuing_subword_prefix"));
  ETUDE_TRY(refuse_option(error, model, "end_of_word_suffix"));
  if (self->facts.unk_id != ETUDE_NO_TOKEN) ETUDE_TRY(refuse_option(error, model, "fuse_unk"));
  ETUDE_TRY(etude_json_flag(error, model, "ignore_merges", &self->bpe.ignores_merges));

  for (int byte = 0; byte < ETUDE_BYTE_VALUES; byte++) {
    char room[2];
    const int32_t id = etude_model_id(self, etude_alphabet_spell((uint8_t)byte, room));
    self->bpe.byte_ids[byte] = id == ETUDE_NO_TOKEN ? self->facts.unk_id : id;
  }

  const json_t *merges = json_object_get(model, "merges");
  if (!json_is_array(merges)) return etude_fail(error, ETUDE_ERR_DATA, "'merges' must be a list");
  etude_byte_list joined = {0};
  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < json_array_size(merges) && !status; i++)
    status = read_merge(self, error, json_array_get(merges, i), &joined);
  etude_free(&self->allocator, joined.items);
  return status;
}

static etude_status read_wordpiece(etude_tokenizer *self, etude_error *error, const json_t *model) {
  const etude_span prefix = etude_json_span(json_object_get(model, "continuing_subword_prefix"));
  const json_int_t most = json_integer_value(json_object_get(model, "max_input_chars_per_word"));
  if (!prefix.text || most <= 0)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "WordPiece needs 'continuing_subword_prefix' and 'max_input_chars_per_word'");
  /* Finding a piece takes time by the square of the shorter of these. */
  if (most > LONGEST_PIECE && self->longest_model_word > LONGEST_PIECE)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "a token is over the limit of %d bytes, and so is 'max_input_chars_per_word'",
                      LONGEST_PIECE);
  self->wordpiece.max_characters = (size_t)most;
  self->wordpiece.unknown_id = self->facts.unk_id;
  if (etude_append_bytes(&self->allocator, &self->wordpiece.prefix, prefix)) return ETUDE_OK;
  return etude_tokenizer_no_memory(error);
}

etude_status etude_read_model(etude_tokenizer *self, etude_error *error, const json_t *model) {
  /* The oldest files, GPT-2's and BERT's among them, name no type. */
  const bool is_bare = !etude_json_field(model, "type");
  const bool is_bpe =
      etude_json_says(model, "type", "BPE") || (is_bare && etude_json_field(model, "merges"));
  self->is_wordpiece = etude_json_says(model, "type", "WordPiece") ||
                       (is_bare && !is_bpe && etude_json_field(model, "max_input_chars_per_word"));
  if (!is_bpe && !self->is_wordpiece)
    return etude_json_unsupported(error, "model", model, "BPE and WordPiece");

  ETUDE_TRY(read_vocabulary(self, error, json_object_get(model, "vocab")));
  ETUDE_TRY(read_unknown(self, error, model));
  return is_bpe ? read_bpe(self, error, model) : read_wordpiece(self, error, model);
}
