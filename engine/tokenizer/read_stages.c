/* The normalizer, pre-tokenizer, decoder and added tokens of a tokenizer.json. */
#include "tokenizer/fields.h"
#include "tokenizer/parts.h"

enum { MOST_ADDED_BYTES = 16 << 20 }; /* each takes tens more, in the tree that finds them */

static etude_status read_bert_normalizer(etude_tokenizer *self, etude_error *error,
                                         const json_t *part) {
  bool cleans = true;
  bool spaces_cjk = true;
  bool lowers = true;
  ETUDE_TRY(etude_json_flag(error, part, "clean_text", &cleans));
  ETUDE_TRY(etude_json_flag(error, part, "handle_chinese_chars", &spaces_cjk));
  ETUDE_TRY(etude_json_flag(error, part, "lowercase", &lowers));
  bool strips = lowers;
  ETUDE_TRY(etude_json_flag(error, part, "strip_accents", &strips));
  self->normalizer_steps = (cleans ? ETUDE_CLEAN : 0) | (spaces_cjk ? ETUDE_SPACE_CJK : 0) |
                           (strips ? ETUDE_STRIP_ACCENTS : 0) | (lowers ? ETUDE_LOWERCASE : 0);
  return ETUDE_OK;
}

static etude_status read_normalizer(etude_tokenizer *self, etude_error *error, const json_t *part) {
  if (!part) return ETUDE_OK;
  const json_t *members = json_object_get(part, "normalizers");
  if (etude_json_says(part, "type", "Sequence") && json_is_array(members) &&
      json_array_size(members) <= 1)
    return read_normalizer(self, error, json_array_get(members, 0));
  if (self->is_wordpiece && etude_json_says(part, "type", "BertNormalizer"))
    return read_bert_normalizer(self, error, part);
  if (!etude_json_says(part, "type", "NFC"))
    return etude_json_unsupported(error, "normalizer", part,
                                  "NFC, or BertNormalizer for WordPiece");
  self->normalizer_steps = ETUDE_COMPOSE;
  return ETUDE_OK;
}

static etude_status add_split(etude_tokenizer *self, etude_error *error, const char *source,
                              bool keeps_gaps) {
  if (self->split_count == ETUDE_MAX_SPLITS)
    return etude_fail(error, ETUDE_ERR_DATA, "the pre-tokenizer is over the limit of %d splits",
                      ETUDE_MAX_SPLITS);
  etude_split *split = &self->splits[self->split_count++];
  split->keeps_gaps = keeps_gaps;
  split->source_hash = etude_hash_span(0, (etude_span){source, strlen(source)});
  return etude_pattern_open(&self->allocator, error, source, &split->pattern);
}

static etude_status read_split(etude_tokenizer *self, etude_error *error, const json_t *part) {
  if (etude_json_says(part, "type", "Digits")) {
    bool singly = false;
    ETUDE_TRY(etude_json_flag(error, part, "individual_digits", &singly));
    return add_split(self, error, singly ? "\\p{N}" : "\\p{N}+", true);
  }
  if (!etude_json_says(part, "type", "Split"))
    return etude_json_unsupported(error, "pre-tokenizer", part,
                                  "Split and Digits, followed by one ByteLevel");

  const char *source =
      json_string_value(json_object_get(json_object_get(part, "pattern"), "Regex"));
  if (!source) return etude_fail(error, ETUDE_ERR_DATA, "a Split is supported only with a 'Regex'");
  bool inverts = false;
  ETUDE_TRY(etude_json_flag(error, part, "invert", &inverts));
  const bool isolates = etude_json_says(part, "behavior", "Isolated");
  if (isolates || (inverts && etude_json_says(part, "behavior", "Removed")))
    return add_split(self, error, source, isolates);
  return etude_fail(error, ETUDE_ERR_DATA,
                    "a Split is supported only with the 'behavior' Isolated, or Removed inverted");
}

static etude_status read_byte_level(etude_tokenizer *self, etude_error *error, const json_t *part) {
  if (etude_json_says(part, "type", "Sequence")) {
    const json_t *members = json_object_get(part, "pretokenizers");
    const size_t count = json_array_size(members);
    for (size_t i = 0; i + 1 < count; i++)
      ETUDE_TRY(read_split(self, error, json_array_get(members, i)));
    return read_byte_level(self, error, count ? json_array_get(members, count - 1) : NULL);
  }
  if (!etude_json_says(part, "type", "ByteLevel"))
    return etude_json_unsupported(error, "last pre-tokenizer", part, "ByteLevel for BPE");
  self->adds_prefix_space = true;
  self->splits_like_gpt2 = true;
  ETUDE_TRY(etude_json_flag(error, part, "add_prefix_space", &self->adds_prefix_space));
  return etude_json_flag(error, part, "use_regex", &self->splits_like_gpt2);
}

static etude_status read_decoder(etude_tokenizer *self, etude_error *error, const json_t *part) {
  self->wordpiece.tidies = true;
  if (!part) return ETUDE_OK;
  if (!etude_json_says(part, "type", self->is_wordpiece ? "WordPiece" : "ByteLevel"))
    return etude_json_unsupported(error, "decoder", part, "ByteLevel for BPE, and WordPiece");
  if (!self->is_wordpiece) return ETUDE_OK;

  const etude_span given = etude_json_span(json_object_get(part, "prefix"));
  const etude_span own = etude_bytes_span(&self->wordpiece.prefix);
  if (given.text && (given.bytes != own.bytes || memcmp(given.text, own.text, own.bytes) != 0))
    return etude_fail(error, ETUDE_ERR_DATA, "the decoder's 'prefix' is not the model's");
  return etude_json_flag(error, part, "cleanup", &self->wordpiece.tidies);
}

etude_status etude_read_stages(etude_tokenizer *self, etude_error *error, const json_t *root) {
  ETUDE_TRY(read_normalizer(self, error, etude_json_field(root, "normalizer")));
  const json_t *splitter = etude_json_field(root, "pre_tokenizer");
  if (!self->is_wordpiece)
    ETUDE_TRY(read_byte_level(self, error, splitter));
  else if (!etude_json_says(splitter, "type", "BertPreTokenizer"))
    return etude_json_unsupported(error, "pre-tokenizer", splitter,
                                  "BertPreTokenizer for WordPiece");
  ETUDE_TRY(read_decoder(self, error, etude_json_field(root, "decoder")));
  if (self->is_wordpiece || self->normalizer_steps || self->splits_like_gpt2)
    return etude_unicode_require(error);
  return ETUDE_OK;
}

/* The `tokenizers` package pays no heed to the id in the file: a token that the model lacks gets
 * the next after the model's count. */
static etude_status read_added_token(etude_tokenizer *self, etude_error *error, const json_t *entry,
                                     etude_normalizer *normalizer) {
  etude_span content = etude_json_span(json_object_get(entry, "content"));
  if (!content.bytes || content.bytes > ETUDE_MAX_ADDED_TOKEN_BYTES)
    return etude_fail(error, ETUDE_ERR_DATA, "an added token must have 1 to %d bytes of 'content'",
                      ETUDE_MAX_ADDED_TOKEN_BYTES);
  if (json_is_true(json_object_get(entry, "single_word")))
    return etude_fail(error, ETUDE_ERR_DATA,
                      "the added token '%s' has 'single_word', which is not supported",
                      content.text);
  etude_added_token token = {.id = etude_tokenizer_id(self, content)};
  ETUDE_TRY(etude_json_flag(error, entry, "special", &token.is_special));
  ETUDE_TRY(etude_json_flag(error, entry, "lstrip", &token.strips_left));
  ETUDE_TRY(etude_json_flag(error, entry, "rstrip", &token.strips_right));
  bool is_normalized = !token.is_special;
  ETUDE_TRY(etude_json_flag(error, entry, "normalized", &is_normalized));

  if (token.id == ETUDE_NO_TOKEN) {
    token.id = (int32_t)self->word_ids.count;
    ETUDE_TRY(etude_tokenizer_define(self, error, content, token.id));
  }
  self->tokens.items[token.id].is_special = token.is_special;

  if (is_normalized && normalizer->steps) {
    ETUDE_TRY(etude_normalize(&self->allocator, error, normalizer, content));
    content = etude_bytes_span(&normalizer->text);
    if (!content.bytes) return ETUDE_OK;
  }
  etude_added_tokens *set = is_normalized ? &self->normalized_tokens : &self->raw_tokens;
  if (etude_added_tokens_insert(&self->allocator, set, content, token)) return ETUDE_OK;
  return etude_tokenizer_no_memory(error);
}

etude_status etude_read_added_tokens(etude_tokenizer *self, etude_error *error,
                                     const json_t *list) {
  if (list && !json_is_array(list))
    return etude_fail(error, ETUDE_ERR_DATA, "'added_tokens' must be a list");
  size_t bytes = 0;
  for (size_t i = 0; i < json_array_size(list); i++)
    bytes += json_string_length(json_object_get(json_array_get(list, i), "content"));
  if (bytes > MOST_ADDED_BYTES)
    return etude_fail(error, ETUDE_ERR_DATA, "the added tokens are over the limit of %d MiB in all",
                      MOST_ADDED_BYTES >> 20);

  etude_normalizer normalizer = {.steps = self->normalizer_steps};
  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < json_array_size(list) && !status; i++)
    status = read_added_token(self, error, json_array_get(list, i), &normalizer);
  etude_normalizer_free(&self->allocator, &normalizer);
  return status;
}
