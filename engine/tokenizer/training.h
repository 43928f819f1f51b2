/* The two halves of training: counting the words of files, and merging their commonest pairs. */
#ifndef ETUDE_TOKENIZER_TRAINING_H
#define ETUDE_TOKENIZER_TRAINING_H

#include "tokenizer/parts.h"

/** A longer word is counted in parts, which bounds both the work of a merge and a token's length.
 */
enum { ETUDE_MAX_TRAINED_WORD_BYTES = 256 };

typedef struct etude_training {
  const etude_allocator *allocator;
  etude_error *error;
  const etude_training_request *request;

  etude_word_table words; /* of the files */
  ETUDE_LIST(int64_t) word_counts;

  etude_word_table tokens; /* by id, spelt in the alphabet */
  int32_t byte_ids[ETUDE_BYTE_VALUES];
  etude_merge_list merges;
} etude_training;

etude_status etude_count_words(etude_training *training);

/** Adds to `tokens` and `merges`. Returns false if memory runs out. */
bool etude_learn_merges(etude_training *training);

#endif
