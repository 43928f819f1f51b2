/* Covers a word from the left with the longest tokens that fit, or else calls it unknown. */
#include "text/characters.h"
#include "tokenizer/encoder.h"

static size_t count_characters(etude_span word) {
  size_t count = 0;
  for (size_t i = 0; i < word.bytes; i++) count += !etude_continues_character(word.text[i]);
  return count;
}

/* Shortens `candidate` to a token of more than `least` bytes. */
static int32_t longest_token(const etude_tokenizer *tokenizer, etude_span *candidate,
                             size_t least) {
  for (; candidate->bytes > least; candidate->bytes--) {
    const int32_t id = etude_model_id(tokenizer, *candidate);
    if (id != ETUDE_NO_TOKEN) return id;
  }
  return ETUDE_NO_TOKEN;
}

bool etude_wordpiece_encode(etude_encoder *encoder, etude_span word) {
  const etude_tokenizer *tokenizer = encoder->tokenizer;
  const etude_wordpiece *model = &tokenizer->wordpiece;
  const size_t first = encoder->ids.count;
  bool is_known = count_characters(word) <= model->max_characters;

  for (size_t at = 0; is_known && at < word.bytes;) {
    const etude_span prefix = at ? etude_bytes_span(&model->prefix) : (etude_span){"", 0};
    etude_span rest = etude_span_between(word, at, word.bytes);
    if (rest.bytes > tokenizer->longest_model_word) rest.bytes = tokenizer->longest_model_word;
    encoder->spelt.count = 0;
    if (!etude_append_bytes(encoder->allocator, &encoder->spelt, prefix) ||
        !etude_append_bytes(encoder->allocator, &encoder->spelt, rest))
      return false;

    etude_span candidate = etude_bytes_span(&encoder->spelt);
    const int32_t id = longest_token(tokenizer, &candidate, prefix.bytes);
    encoder->ids.items[encoder->ids.count++] = id;
    is_known = id != ETUDE_NO_TOKEN;
    at += candidate.bytes - prefix.bytes;
  }

  if (!is_known) {
    encoder->ids.items[first] = model->unknown_id;
    encoder->ids.count = first + 1;
  }
  return true;
}
