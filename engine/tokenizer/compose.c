#include "tokenizer/compose.h"

#include "text/characters.h"
#include "tokenizer/fields.h"

/* Takes over the references to the parts. */
static json_t *compose_root(json_t *normalizer, json_t *pre_tokenizer, json_t *post_processor,
                            json_t *decoder, json_t *model) {
  return json_pack("{ss sn sn s[] so so so so so}", "version", "1.0", "truncation", "padding",
                   "added_tokens", "normalizer", normalizer, "pre_tokenizer", pre_tokenizer,
                   "post_processor", post_processor, "decoder", decoder, "model", model);
}

static json_t *compose_byte_level(bool splits_like_gpt2, bool adds_prefix_space) {
  return json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", adds_prefix_space,
                   "trim_offsets", false, "use_regex", splits_like_gpt2);
}

json_t *etude_compose_bpe(json_t *vocab, json_t *merges, bool splits_like_gpt2,
                          bool adds_prefix_space) {
  return compose_root(json_null(), compose_byte_level(splits_like_gpt2, adds_prefix_space),
                      json_null(), compose_byte_level(splits_like_gpt2, adds_prefix_space),
                      json_pack("{ss sO sO}", "type", "BPE", "vocab", vocab, "merges", merges));
}

static json_t *setting(const json_t *config, const char *name, json_t *fallback) {
  json_t *given = etude_json_field(config, name);
  return given ? given : fallback;
}

json_t *etude_compose_bert(json_t *vocab, const json_t *config, const char *unknown,
                           const char *cls, const char *sep) {
  json_t *normalizer =
      json_pack("{ss sb sO sO sO}", "type", "BertNormalizer", "clean_text", true,
                "handle_chinese_chars", setting(config, "tokenize_chinese_chars", json_true()),
                "strip_accents", setting(config, "strip_accents", json_null()), "lowercase",
                setting(config, "do_lower_case", json_true()));
  json_t *processor =
      json_pack("{ss s[sO] s[sO]}", "type", "BertProcessing", "sep", sep,
                json_object_get(vocab, sep), "cls", cls, json_object_get(vocab, cls));
  json_t *decoder = json_pack("{ss ss sb}", "type", "WordPiece", "prefix", "##", "cleanup", true);
  json_t *model =
      json_pack("{ss ss ss si sO}", "type", "WordPiece", "unk_token", unknown,
                "continuing_subword_prefix", "##", "max_input_chars_per_word", 100, "vocab", vocab);
  return compose_root(normalizer, json_pack("{ss}", "type", "BertPreTokenizer"), processor, decoder,
                      model);
}

bool etude_compose_added(json_t *root, const char *content, json_int_t id, const json_t *flags) {
  json_t *list = json_object_get(root, "added_tokens");
  for (size_t i = 0; i < json_array_size(list); i++)
    if (etude_json_says(json_array_get(list, i), "content", content)) return true;
  json_t *entry = json_pack("{sI ss sO sO sO sO sO}", "id", id, "content", content, "single_word",
                            setting(flags, "single_word", json_false()), "lstrip",
                            setting(flags, "lstrip", json_false()), "rstrip",
                            setting(flags, "rstrip", json_false()), "normalized",
                            setting(flags, "normalized", json_false()), "special",
                            setting(flags, "special", json_true()));
  return json_array_append_new(list, entry) == 0;
}

/* Gives 0 unless it is UTF-8 with no zero byte. */
static size_t count_characters(etude_span token) {
  size_t count = 0;
  for (size_t at = 0; at < token.bytes; count++) {
    const etude_character next = etude_character_at(token, at);
    if (next.code <= 0) return 0;
    at += next.bytes;
  }
  return count;
}

etude_status etude_check_special_tokens(etude_error *error, const etude_span *tokens,
                                        size_t count) {
  if (count > ETUDE_MAX_SPECIAL_TOKENS)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "%zu special tokens are over the limit of %d",
                      count, ETUDE_MAX_SPECIAL_TOKENS);
  for (size_t i = 0; i < count; i++) {
    const etude_span token = tokens[i];
    if (count_characters(token) < 2 || token.bytes > ETUDE_MAX_ADDED_TOKEN_BYTES)
      return etude_fail(error, ETUDE_ERR_ARGUMENT,
                        "special token %zu must be UTF-8 text of two characters or more, and of "
                        "at most %d bytes",
                        i + 1, ETUDE_MAX_ADDED_TOKEN_BYTES);
    for (size_t j = 0; j < i; j++)
      if (tokens[j].bytes == token.bytes && memcmp(tokens[j].text, token.text, token.bytes) == 0)
        return etude_fail(error, ETUDE_ERR_ARGUMENT, "the special token '%.*s' is given twice",
                          (int)token.bytes, token.text);
  }
  return ETUDE_OK;
}

static bool fill(json_t *root, const etude_word_table *words, const etude_merge_list *merges,
                 size_t first_special, size_t special_count) {
  const json_t *model = json_object_get(root, "model");
  for (size_t id = 0; id < words->ends.count; id++) {
    const etude_span word = etude_word_table_at(words, (int32_t)id);
    char key[ETUDE_MAX_ADDED_TOKEN_BYTES + 1] = {0};
    memcpy(key, word.text, word.bytes);
    if (json_object_set_new(json_object_get(model, "vocab"), key, json_integer((json_int_t)id)))
      return false;
    const bool is_special = id >= first_special && id - first_special < special_count;
    if (is_special && !etude_compose_added(root, key, (json_int_t)id, NULL)) return false;
  }
  for (size_t i = 0; i < merges->count; i++) {
    const etude_span left = etude_word_table_at(words, merges->items[i].left);
    const etude_span right = etude_word_table_at(words, merges->items[i].right);
    json_t *line = json_pack("s%++%", left.text, left.bytes, " ", right.text, right.bytes);
    if (json_array_append_new(json_object_get(model, "merges"), line)) return false;
  }
  return true;
}

etude_status etude_tokenizer_from_merges(const etude_allocator *allocator, etude_error *error,
                                         const etude_word_table *words,
                                         const etude_merge_list *merges, size_t first_special,
                                         size_t special_count, etude_tokenizer **out) {
  json_t *vocab = json_object();
  json_t *lines = json_array();
  json_t *root = etude_compose_bpe(vocab, lines, merges->count > 0, false);
  const etude_status status =
      root && fill(root, words, merges, first_special, special_count)
          ? etude_tokenizer_from_json(allocator, error, root, (etude_span){0}, NULL, out)
          : etude_tokenizer_no_memory(error);
  json_decref(root);
  json_decref(lines);
  json_decref(vocab);
  return status;
}

etude_status etude_tokenizer_bytes(const etude_allocator *allocator, etude_error *error,
                                   const etude_span *special_tokens, size_t count,
                                   etude_tokenizer **out) {
  ETUDE_TRY(etude_check_special_tokens(error, special_tokens, count));
  etude_word_table words = {0};
  bool fits = true;
  for (int byte = 0; byte < ETUDE_BYTE_VALUES && fits; byte++) {
    char room[2];
    fits = etude_word_table_add(allocator, &words, etude_alphabet_spell((uint8_t)byte, room)) >= 0;
  }
  for (size_t i = 0; i < count && fits; i++)
    fits = etude_word_table_add(allocator, &words, special_tokens[i]) >= 0;
  const etude_status status =
      fits ? etude_tokenizer_from_merges(allocator, error, &words, &(etude_merge_list){0},
                                         ETUDE_BYTE_VALUES, count, out)
           : etude_tokenizer_no_memory(error);
  etude_word_table_free(allocator, &words);
  return status;
}
