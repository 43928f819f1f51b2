#include "tokenizer/compose.h"
#include "tokenizer/training.h"

/* The special tokens, and then the bytes in the order of their letters, as GPT-2 has them. */
static bool add_first_tokens(etude_training *self) {
  for (size_t i = 0; i < self->request->special_count; i++)
    if (etude_word_table_add(self->allocator, &self->tokens, self->request->special_tokens[i]) < 0)
      return false;
  for (int32_t code = 0; code < ETUDE_ALPHABET_END; code++) {
    const int byte = etude_alphabet_byte(code);
    if (byte < 0) continue;
    char room[2];
    const etude_span letter = etude_alphabet_spell((uint8_t)byte, room);
    self->byte_ids[byte] = etude_word_table_add(self->allocator, &self->tokens, letter);
    if (self->byte_ids[byte] < 0) return false;
  }
  return true;
}

static etude_status train(etude_training *self, etude_tokenizer **out) {
  const etude_training_request *request = self->request;
  ETUDE_TRY(etude_unicode_require(self->error));
  ETUDE_TRY(
      etude_check_special_tokens(self->error, request->special_tokens, request->special_count));
  const int least = ETUDE_BYTE_VALUES + (int)request->special_count;
  if (request->vocab_size < least || request->vocab_size > ETUDE_MAX_VOCAB_SIZE)
    return etude_fail(self->error, ETUDE_ERR_ARGUMENT,
                      "vocab_size must be from %d, for the bytes and the special tokens, to %d",
                      least, ETUDE_MAX_VOCAB_SIZE);

  ETUDE_TRY(etude_count_words(self));
  if (!self->word_counts.count)
    return etude_fail(self->error, ETUDE_ERR_DATA, "the files have no text to learn from");
  if (!add_first_tokens(self) || !etude_learn_merges(self))
    return etude_tokenizer_no_memory(self->error);
  return etude_tokenizer_from_merges(self->allocator, self->error, &self->tokens, &self->merges, 0,
                                     request->special_count, out);
}

etude_status etude_tokenizer_train(const etude_allocator *allocator, etude_error *error,
                                   const etude_training_request *request, etude_tokenizer **out) {
  etude_training self = {.allocator = allocator, .error = error, .request = request};
  const etude_status status = train(&self, out);
  etude_word_table_free(allocator, &self.words);
  etude_word_table_free(allocator, &self.tokens);
  etude_free(allocator, self.word_counts.items);
  etude_free(allocator, self.merges.items);
  return status;
}
