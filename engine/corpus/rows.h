/* Cuts a token file into the rows that a model trains on. Each row is looked up by arithmetic, so
 * packing has no state that a resumed run could lose. */
#ifndef ETUDE_CORPUS_ROWS_H
#define ETUDE_CORPUS_ROWS_H

#include "corpus/token_file.h"
#include "tokenizer/tokenizer.h"

enum { ETUDE_IGNORED_TARGET = -100 };

typedef enum etude_text_task {
  ETUDE_TASK_NEXT_TOKEN,
  ETUDE_TASK_MASKED,
  ETUDE_TASK_CLASSIFY,
  ETUDE_TASK_SCORE,
} etude_text_task;

typedef struct etude_corpus {
  etude_token_file *file;
  etude_tokenizer *tokenizer; /* the one that wrote it */
  etude_text_task task;
  int64_t length; /* of a row */
  bool packed;    /* rows run on across documents; otherwise each has one */

  /* The part of the file to use: tokens if it is packed, and otherwise documents. */
  int64_t first, count;
  bool scattered; /* the documents are counted in the order that `scatter_key` gives */
  uint64_t scatter_key;

  double mask_probability;
  const int32_t *classes; /* for each label in the file */
  size_t class_count;
} etude_corpus;

typedef struct etude_row {
  int64_t *input, *attention_mask, *token_type_ids; /* the last two may be NULL */
  void *target;
} etude_row;

etude_status etude_corpus_check(const etude_corpus *corpus, etude_error *error);

int64_t etude_corpus_rows(const etude_corpus *corpus);

/** How much of a row is not padding. */
int64_t etude_corpus_row_length(const etude_corpus *corpus, int64_t row);

/** Counts the rows that lose the end of their document, and those that are all prompt. */
void etude_corpus_count_cut(const etude_corpus *corpus, int64_t *cut, int64_t *without_target);

etude_status etude_corpus_read(const etude_corpus *corpus, etude_error *error, int64_t row,
                               uint64_t key, const etude_row *out);

/** Rounds a batch's longest row up to one of few lengths, so that plans are used again. */
int64_t etude_padded_length(int64_t longest, int64_t most);

#endif
