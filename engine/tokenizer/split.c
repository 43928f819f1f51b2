/* The two splits that most models use, written out since they decide the speed of encoding. */
#include "text/characters.h"
#include "tokenizer/categories.h"
#include "tokenizer/unicode.h"

static inline etude_word_kind kind_of(int32_t code) {
  if (code >= 0x80) return etude_word_kind_of(code);
  if (etude_is_ascii_letter(code)) return ETUDE_LETTER;
  if (code >= '0' && code <= '9') return ETUDE_NUMBER;
  return etude_is_white_space(code) ? ETUDE_SPACE : ETUDE_SIGN;
}

static inline size_t skip_ascii_letters(etude_span text, size_t at) {
  while (at < text.bytes && etude_is_ascii_letter((uint8_t)text.text[at])) at++;
  return at;
}

static inline size_t skip_kind(etude_span text, size_t at, etude_word_kind kind) {
  if (kind == ETUDE_LETTER) at = skip_ascii_letters(text, at);
  while (at < text.bytes) {
    const etude_character next = etude_character_at(text, at);
    if (kind_of(next.code) != kind) break;
    at += next.bytes;
  }
  return at;
}

/* Of what follows an apostrophe at `at`, or 0. */
static size_t contraction_bytes(etude_span text, size_t at) {
  static const char *const endings[] = {"s", "t", "re", "ve", "m", "ll", "d"};
  for (size_t i = 0; i < ETUDE_COUNT_OF(endings); i++) {
    const size_t bytes = strlen(endings[i]);
    if (bytes < text.bytes - at && memcmp(text.text + at + 1, endings[i], bytes) == 0) return bytes;
  }
  return 0;
}

/* 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
static inline size_t end_of_gpt2_word(etude_span text, size_t start) {
  if (text.text[start] == '\'') {
    const size_t ending = contraction_bytes(text, start);
    if (ending) return start + 1 + ending;
  }
  const size_t first = text.text[start] == ' ' && start + 1 < text.bytes ? start + 1 : start;
  const etude_character leader = etude_character_at(text, first);
  const etude_word_kind kind = kind_of(leader.code);
  const size_t end = skip_kind(text, first + leader.bytes, kind);
  if (kind != ETUDE_SPACE || end == text.bytes) return end;

  /* A run of white space leaves its last character to what follows. */
  const size_t last = end - etude_character_before(text, end).bytes;
  return last > start ? last : end;
}

etude_status etude_split_like_gpt2(etude_span text, const etude_word_sink *sink) {
  for (size_t start = 0; start < text.bytes;) {
    const size_t end = end_of_gpt2_word(text, start);
    ETUDE_TRY(sink->take(sink->user, etude_span_between(text, start, end)));
    start = end;
  }
  return ETUDE_OK;
}

etude_status etude_split_like_bert(etude_span text, const etude_word_sink *sink) {
  size_t start = 0;
  for (size_t at = skip_ascii_letters(text, 0); at < text.bytes;) {
    const etude_character next = etude_character_at(text, at);
    const size_t end = at + next.bytes;
    const bool is_space = etude_is_white_space(next.code);
    if (is_space || etude_is_punctuation(next.code)) {
      if (start < at) ETUDE_TRY(sink->take(sink->user, etude_span_between(text, start, at)));
      if (!is_space) ETUDE_TRY(sink->take(sink->user, etude_span_between(text, at, end)));
      start = end;
    }
    at = skip_ascii_letters(text, end);
  }
  if (start == text.bytes) return ETUDE_OK;
  return sink->take(sink->user, etude_span_between(text, start, text.bytes));
}
