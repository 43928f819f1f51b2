/* Streams the files through GPT-2's split, leaving out special tokens. */
#include "text/characters.h"
#include "tokenizer/training.h"

/* Words this near the end of what has been read wait for more, which could still change them. */
enum { UNSETTLED_BYTES = ETUDE_MAX_ADDED_TOKEN_BYTES + 8 };

typedef struct counter {
  etude_training *training;
  etude_added_tokens specials;
  etude_byte_list pending;
  const char *horizon; /* in `pending`: only what ends by here is counted */
  const char *counted; /* the end of what has been */
} counter;

static etude_status count_part(etude_training *training, etude_span part) {
  const int32_t number = etude_word_table_add(training->allocator, &training->words, part);
  if (number < 0 || !ETUDE_RESERVE(training->allocator, &training->word_counts, 1))
    return etude_tokenizer_no_memory(training->error);
  if ((size_t)number == training->word_counts.count)
    training->word_counts.items[training->word_counts.count++] = 0;
  training->word_counts.items[number]++;
  return ETUDE_OK;
}

static etude_status count_word(void *user, etude_span word) {
  counter *self = user;
  for (size_t start = 0; start < word.bytes;) {
    size_t end = start + ETUDE_MAX_TRAINED_WORD_BYTES;
    if (end > word.bytes) end = word.bytes;
    while (end < word.bytes && etude_continues_character(word.text[end])) end--;
    if (word.text + end > self->horizon) break;
    ETUDE_TRY(count_part(self->training, etude_span_between(word, start, end)));
    self->counted = word.text + end;
    start = end;
  }
  return ETUDE_OK;
}

static etude_status count_pending(counter *self, size_t unsettled) {
  if (self->pending.count <= unsettled) return ETUDE_OK;
  const etude_span text = etude_bytes_span(&self->pending);
  const etude_word_sink sink = {count_word, self, self->training->error};
  self->counted = text.text;
  self->horizon = text.text + text.bytes - unsettled;
  for (size_t done = 0; done < text.bytes;) {
    size_t start = text.bytes;
    size_t end = text.bytes;
    (void)etude_added_tokens_find(&self->specials, text, done, &start, &end);
    ETUDE_TRY(etude_split_like_gpt2(etude_span_between(text, done, start), &sink));
    if (text.text + end <= self->horizon) self->counted = text.text + end;
    done = end;
  }
  etude_drop_bytes(&self->pending, (size_t)(self->counted - text.text));
  return ETUDE_OK;
}

static etude_status count_file(counter *self, etude_text_file *file) {
  for (;;) {
    etude_span chunk = {0};
    ETUDE_TRY(etude_text_file_chunk(file, &chunk));
    if (!chunk.text) return count_pending(self, 0);
    if (!etude_append_bytes(self->training->allocator, &self->pending, chunk))
      return etude_tokenizer_no_memory(self->training->error);
    ETUDE_TRY(count_pending(self, UNSETTLED_BYTES));
  }
}

etude_status etude_count_words(etude_training *training) {
  const etude_allocator *allocator = training->allocator;
  const etude_training_request *request = training->request;
  counter self = {.training = training};
  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < request->special_count && !status; i++)
    if (!etude_added_tokens_insert(allocator, &self.specials, request->special_tokens[i],
                                   (etude_added_token){0}))
      status = etude_tokenizer_no_memory(training->error);

  for (size_t i = 0; i < request->path_count && !status; i++) {
    etude_text_file *file = NULL;
    status = etude_text_file_open(allocator, training->error, request->paths[i], request->encoding,
                                  &file);
    if (!status) status = count_file(&self, file);
    etude_text_file_close(file);
  }
  etude_added_tokens_free(allocator, &self.specials);
  etude_free(allocator, self.pending.items);
  return status;
}
