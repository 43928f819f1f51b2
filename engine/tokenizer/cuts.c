/* Where a text can be cut so that its parts, encoded one by one, give the ids of the whole. */
#include "text/characters.h"
#include "tokenizer/parts.h"

static const char PROBE[] = "One two";
enum { PROBE_CUT = 3 };

static etude_status watch_for_cut(void *found, etude_span word) {
  if (word.text + word.bytes == PROBE + PROBE_CUT) *(bool *)found = true;
  return ETUDE_OK;
}

/* What a pattern does to every text cannot be known, so one sample stands for all. */
static etude_status probe(const etude_split *split, etude_error *error, bool *cuts) {
  etude_matcher *matcher = NULL;
  ETUDE_TRY(etude_matcher_open(split->pattern, error, &matcher));
  const etude_word_sink sink = {watch_for_cut, cuts, error};
  const etude_status status =
      etude_split_by_pattern(matcher, true, (etude_span){PROBE, sizeof PROBE - 1}, &sink);
  etude_matcher_close(matcher);
  return status;
}

static bool has_space_after_word(etude_span text) {
  bool in_word = false;
  for (size_t at = 0; at < text.bytes;) {
    const etude_character next = etude_character_at(text, at);
    if (in_word && etude_is_white_space(next.code)) return true;
    in_word = !etude_is_white_space(next.code);
    at += next.bytes;
  }
  return false;
}

etude_status etude_find_cuts(etude_tokenizer *self, etude_error *error, const json_t *root) {
  const json_t *added = json_object_get(root, "added_tokens");
  bool eats_spaces = false;
  for (size_t i = 0; i < json_array_size(added); i++) {
    const json_t *entry = json_array_get(added, i);
    const etude_span content = etude_json_span(json_object_get(entry, "content"));
    const bool strips_right = json_is_true(json_object_get(entry, "rstrip"));
    if (has_space_after_word(content)) return ETUDE_OK;
    if (strips_right && etude_is_ascii_letter(content.text[content.bytes - 1])) return ETUDE_OK;
    eats_spaces |= strips_right;
  }

  const bool is_bytewise = !self->is_wordpiece && !self->bpe.merges.count &&
                           !self->bpe.ignores_merges && !self->split_count;
  bool cuts_words = is_bytewise || self->is_wordpiece || self->splits_like_gpt2;
  for (size_t i = 0; i < self->split_count; i++)
    ETUDE_TRY(probe(&self->splits[i], error, &cuts_words));

  if (is_bytewise && !json_array_size(added) && !self->normalizer_steps && !self->adds_prefix_space)
    self->cuts = ETUDE_CUTS_ANYWHERE;
  else if (cuts_words)
    self->cuts =
        self->split_count || eats_spaces ? ETUDE_CUTS_BETWEEN_LETTERS : ETUDE_CUTS_AFTER_WORDS;
  return ETUDE_OK;
}

static bool can_cut(const etude_tokenizer *self, etude_span text, size_t at) {
  const char byte = text.text[at];
  if (self->cuts == ETUDE_CUTS_BETWEEN_LETTERS)
    return byte == ' ' && at + 1 < text.bytes && etude_is_ascii_letter(text.text[at - 1]) &&
           etude_is_ascii_letter(text.text[at + 1]);
  if (byte != ' ' && (byte != '\n' || self->adds_prefix_space)) return false;
  return !etude_is_white_space(etude_character_before(text, at).code);
}

size_t etude_tokenizer_last_cut(const etude_tokenizer *tokenizer, etude_span text) {
  if (tokenizer->cuts == ETUDE_CUTS_ANYWHERE) return text.bytes;
  if (tokenizer->cuts == ETUDE_CUTS_NOWHERE) return 0;
  for (size_t at = text.bytes; at-- > 1;)
    if (can_cut(tokenizer, text, at)) return at;
  return 0;
}
