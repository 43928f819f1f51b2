#include "corpus/corpus_source.h"

#include "base/random.h"
#include "data/permutation.h"

#include <string.h>

/* Rows are sorted within pools of this size, which keeps the look-up of one position cheap. */
enum { POOL_ROWS = 512 };

enum { INPUT, TARGET, ATTENTION_MASK, TOKEN_TYPE_IDS };

typedef struct corpus_source {
  etude_source source;
  etude_allocator allocator;
  etude_corpus corpus;
  bool group_by_length;
  int32_t classes[];
} corpus_source;

static etude_status read_row(const etude_source *source, int64_t sample, uint64_t key,
                             void *const *fields, etude_error *error) {
  const etude_row row = {
      .input = fields[INPUT],
      .target = fields[TARGET],
      .attention_mask = source->field_count > ATTENTION_MASK ? fields[ATTENTION_MASK] : NULL,
      .token_type_ids = source->field_count > TOKEN_TYPE_IDS ? fields[TOKEN_TYPE_IDS] : NULL,
  };
  return etude_corpus_read(&((const corpus_source *)source)->corpus, error, sample, key, &row);
}

/* The place of the length that a stable sort would put at `rank`. */
static int64_t place_of_rank(const int32_t *lengths, int64_t count, int64_t rank, int32_t most) {
  int32_t low = 0;
  int32_t high = most;
  while (low < high) {
    const int32_t middle = low + (high - low) / 2;
    int64_t within = 0;
    for (int64_t i = 0; i < count; i++) within += lengths[i] <= middle;
    if (within > rank)
      high = middle;
    else
      low = middle + 1;
  }
  for (int64_t i = 0; i < count; i++) rank -= lengths[i] < low;
  for (int64_t i = 0; i < count; i++)
    if (lengths[i] == low && rank-- == 0) return i;
  return 0;
}

/* A pool is a run of whole batches. They are dealt out again, lest lengths rise through it. */
static int64_t sample_at(const etude_source *source, const etude_epoch *epoch, int64_t position) {
  const corpus_source *self = (const corpus_source *)source;
  const int64_t size = epoch->batch_size;
  const int64_t in_whole_batches = epoch->samples / size * size;
  const int64_t pool_rows = POOL_ROWS / size * size;
  if (!self->group_by_length || pool_rows <= size || position >= in_whole_batches)
    return etude_epoch_sample(epoch, position);

  const int64_t first = position / pool_rows * pool_rows;
  const int64_t count = in_whole_batches - first < pool_rows ? in_whole_batches - first : pool_rows;
  int32_t lengths[POOL_ROWS];
  for (int64_t i = 0; i < count; i++)
    lengths[i] =
        (int32_t)etude_corpus_row_length(&self->corpus, etude_epoch_sample(epoch, first + i));

  const uint64_t key = etude_hash(etude_epoch_sample_key(epoch, first), POOL_ROWS);
  const uint64_t batch =
      etude_permute(key, (uint64_t)(count / size), (uint64_t)((position - first) / size));
  const int64_t rank = (int64_t)batch * size + position % size;
  const int64_t place = place_of_rank(lengths, count, rank, (int32_t)self->corpus.length);
  return etude_epoch_sample(epoch, first + place);
}

static void close_source(etude_source *source) {
  corpus_source *self = (corpus_source *)source;
  etude_token_file_release(self->corpus.file);
  etude_tokenizer_release(self->corpus.tokenizer);
  const etude_allocator allocator = self->allocator;
  etude_free(&allocator, self);
}

static const etude_source_functions FUNCTIONS = {
    .read = read_row,
    .sample_at = sample_at,
    .close = close_source,
};

static void describe_fields(etude_source *source, const etude_corpus *corpus) {
  const etude_layout row = etude_row_major(ETUDE_INT64, 1, &corpus->length);
  source->fields[INPUT] = (etude_field){"input", row};
  source->fields[TARGET] = (etude_field){"target", row};
  source->fields[ATTENTION_MASK] = (etude_field){"attention_mask", row};
  source->fields[TOKEN_TYPE_IDS] = (etude_field){"token_type_ids", row};

  const int64_t one = 1;
  if (corpus->task == ETUDE_TASK_CLASSIFY || corpus->task == ETUDE_TASK_SCORE) {
    const bool scores = corpus->task == ETUDE_TASK_SCORE;
    source->fields[TARGET].sample =
        etude_row_major(scores ? ETUDE_FLOAT32 : ETUDE_INT64, scores ? 1 : 0, &one);
    source->field_count = TOKEN_TYPE_IDS + 1;
  } else {
    /* Only the last packed row has padding, and a causal model never looks ahead to it. */
    const bool needs_mask = !corpus->packed || corpus->task == ETUDE_TASK_MASKED;
    source->field_count = (needs_mask ? ATTENTION_MASK : TARGET) + 1;
  }
}

etude_status etude_corpus_source_open(const etude_allocator *allocator, etude_error *error,
                                      const etude_corpus *corpus, bool group_by_length,
                                      etude_source **out) {
  ETUDE_TRY(etude_corpus_check(corpus, error));
  const size_t class_bytes = corpus->class_count * sizeof *corpus->classes;
  corpus_source *self = etude_allocate(allocator, 1, sizeof *self + class_bytes);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a data set of text");
  self->source = (etude_source){
      .functions = &FUNCTIONS,
      .references = 1,
      .samples = etude_corpus_rows(corpus),
  };
  describe_fields(&self->source, corpus);
  self->allocator = *allocator;
  self->group_by_length = group_by_length && !corpus->packed;
  self->corpus = *corpus;
  if (class_bytes) memcpy(self->classes, corpus->classes, class_bytes);
  self->corpus.classes = self->classes;
  etude_token_file_retain(corpus->file);
  etude_tokenizer_retain(corpus->tokenizer);
  *out = &self->source;
  return ETUDE_OK;
}

const etude_corpus *etude_corpus_of(const etude_source *source) {
  return source->functions == &FUNCTIONS ? &((const corpus_source *)source)->corpus : NULL;
}

int64_t etude_corpus_batch_length(const etude_source *source, const etude_epoch *epoch,
                                  int64_t batch) {
  const etude_corpus *corpus = etude_corpus_of(source);
  if (corpus->packed) return corpus->length;
  int64_t longest = 0;
  for (int64_t i = 0; i < etude_epoch_rows(epoch, batch); i++) {
    const int64_t row = sample_at(source, epoch, batch * epoch->batch_size + i);
    const int64_t length = etude_corpus_row_length(corpus, row);
    if (length > longest) longest = length;
  }
  return etude_padded_length(longest, corpus->length);
}
