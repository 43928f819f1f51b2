/* Each token's bytes are worked out once, so that decoding only copies. */
#include "text/characters.h"
#include "tokenizer/parts.h"

static bool starts_with(etude_span text, etude_span start) {
  return text.bytes >= start.bytes && memcmp(text.text, start.text, start.bytes) == 0;
}

static bool clings_to_last_word(etude_span token) {
  static const char *const starts[] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
  for (size_t i = 0; i < ETUDE_COUNT_OF(starts); i++)
    if (starts_with(token, (etude_span){starts[i], strlen(starts[i])})) return true;
  return false;
}

static bool add_word_piece(etude_tokenizer *self, etude_span token) {
  const etude_span prefix = etude_bytes_span(&self->wordpiece.prefix);
  if (starts_with(token, prefix))
    token = etude_span_between(token, prefix.bytes, token.bytes);
  else if (!(self->wordpiece.tidies && clings_to_last_word(token)) &&
           !etude_append_bytes(&self->allocator, &self->pieces, (etude_span){" ", 1}))
    return false;
  return etude_append_bytes(&self->allocator, &self->pieces, token);
}

/* A token that is not spelt in the alphabet stands for itself. */
static bool add_spelt_bytes(etude_tokenizer *self, etude_span token) {
  if (!ETUDE_RESERVE(&self->allocator, &self->pieces, token.bytes)) return false;
  size_t end = self->pieces.count;
  for (size_t at = 0; at < token.bytes;) {
    const etude_character next = etude_character_at(token, at);
    const int byte = etude_alphabet_byte(next.code);
    if (byte < 0) return etude_append_bytes(&self->allocator, &self->pieces, token);
    self->pieces.items[end++] = (char)byte;
    at += next.bytes;
  }
  self->pieces.count = end;
  return true;
}

static bool add_piece(etude_tokenizer *self, const etude_token *token) {
  const etude_span word = etude_word_table_at(&self->words, token->word);
  if (self->is_wordpiece) return add_word_piece(self, word);
  if ((size_t)token->word < self->model_words && !token->is_special)
    return add_spelt_bytes(self, word);
  return etude_append_bytes(&self->allocator, &self->pieces, word);
}

etude_status etude_prepare_decoding(etude_tokenizer *self, etude_error *error) {
  for (size_t id = 0; id < self->tokens.count; id++) {
    etude_token *token = &self->tokens.items[id];
    if (token->word >= 0 && !add_piece(self, token)) return etude_tokenizer_no_memory(error);
    token->piece_end = self->pieces.count;
  }
  return ETUDE_OK;
}

bool etude_tokenizer_decode(const etude_tokenizer *tokenizer, int64_t id, bool first,
                            etude_span *out) {
  if (!etude_tokenizer_token(tokenizer, id, out)) return false;
  if (first && tokenizer->is_wordpiece) return true;
  const etude_token *token = &tokenizer->tokens.items[id];
  const size_t start = id ? token[-1].piece_end : 0;
  *out = etude_span_between(etude_bytes_span(&tokenizer->pieces), start, token->piece_end);
  return true;
}
