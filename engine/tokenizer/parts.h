/* What a tokenizer is made of. However it is made, it is read from a tokenizer.json. */
#ifndef ETUDE_TOKENIZER_PARTS_H
#define ETUDE_TOKENIZER_PARTS_H

#include "formats/bounded_json.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/unicode.h"

#include <stdatomic.h>

enum {
  ETUDE_MAX_TOKENIZER_BYTES = 128 << 20,
  ETUDE_MAX_TOKENIZER_VALUES = 8 << 20,
  ETUDE_MAX_SPLITS = 8,
  ETUDE_MAX_TEMPLATE_PARTS = 32,
};

typedef struct etude_token {
  int32_t word; /* its place among the tokenizer's `words`, or -1 if no token has this id */
  bool is_special;
  size_t piece_end; /* of its decoded bytes in the tokenizer's `pieces` */
} etude_token;

typedef struct etude_merge {
  int32_t left, right, result;
} etude_merge;

typedef ETUDE_LIST(etude_merge) etude_merge_list;
typedef ETUDE_LIST(int32_t) etude_id_list;

typedef struct etude_bpe {
  int32_t byte_ids[ETUDE_BYTE_VALUES]; /* ETUDE_NO_TOKEN where the byte is dropped */
  etude_merge_list merges;             /* by rank */
  etude_pair_table ranks;
  bool ignores_merges; /* for a word that is in the vocabulary */
} etude_bpe;

typedef struct etude_wordpiece {
  etude_byte_list prefix; /* of the tokens that continue a word */
  int32_t unknown_id;
  size_t max_characters; /* of a word */
  bool tidies;           /* when decoding, it puts no space before a comma and its kin */
} etude_wordpiece;

typedef struct etude_split {
  etude_pattern *pattern;
  uint64_t source_hash;
  bool keeps_gaps;
} etude_split;

enum { ETUDE_FIRST_TEXT = -1, ETUDE_SECOND_TEXT = -2 };

typedef struct etude_template_part {
  int32_t id; /* or one of the texts */
  uint8_t type_id;
} etude_template_part;

typedef struct etude_template {
  etude_template_part parts[ETUDE_MAX_TEMPLATE_PARTS];
  size_t count;
} etude_template;

/** Where a text can be cut without changing its ids. */
typedef enum etude_cuts {
  ETUDE_CUTS_NOWHERE,
  ETUDE_CUTS_BETWEEN_LETTERS, /* before a space that has a letter on each side */
  ETUDE_CUTS_AFTER_WORDS,     /* before the first of a run of white space */
  ETUDE_CUTS_ANYWHERE,
} etude_cuts;

struct etude_tokenizer {
  atomic_size_t references;
  etude_allocator allocator;
  etude_tokenizer_facts facts;
  etude_byte_list json; /* the text of its tokenizer.json */

  etude_word_table words; /* as the file spells them: the model's tokens, then the added ones */
  etude_id_list word_ids;
  size_t model_words, longest_model_word;
  ETUDE_LIST(etude_token) tokens; /* by id */
  etude_byte_list pieces;

  /* The stages, in the order in which a text meets them. */
  etude_added_tokens raw_tokens;
  int normalizer_steps;
  etude_added_tokens normalized_tokens;
  etude_split splits[ETUDE_MAX_SPLITS];
  size_t split_count;
  bool adds_prefix_space, splits_like_gpt2;
  bool is_wordpiece;
  etude_bpe bpe;
  etude_wordpiece wordpiece;
  etude_template single, pair;

  etude_cuts cuts;
};

static inline etude_status etude_tokenizer_no_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory in a tokenizer");
}

/** The id of a token of the model, which leaves out added tokens, or ETUDE_NO_TOKEN. */
static inline int32_t etude_model_id(const etude_tokenizer *self, etude_span word) {
  const int32_t number = etude_word_table_find(&self->words, word);
  if (number < 0 || (size_t)number >= self->model_words) return ETUDE_NO_TOKEN;
  return self->word_ids.items[number];
}

/** Empty, with a NULL text, for a value that is no string. */
static inline etude_span etude_json_span(const json_t *value) {
  return (etude_span){json_string_value(value), json_string_length(value)};
}

/** `text` is `root` as JSON, or has a NULL text if there is none yet. `config` may be NULL. */
etude_status etude_tokenizer_from_json(const etude_allocator *allocator, etude_error *error,
                                       const json_t *root, etude_span text, const json_t *config,
                                       etude_tokenizer **out);

/* The steps of that, in order. */
etude_status etude_read_model(etude_tokenizer *self, etude_error *error, const json_t *model);
etude_status etude_read_stages(etude_tokenizer *self, etude_error *error, const json_t *root);
etude_status etude_read_added_tokens(etude_tokenizer *self, etude_error *error, const json_t *list);
etude_status etude_read_template(etude_tokenizer *self, etude_error *error,
                                 const json_t *processor);
etude_status etude_read_roles(etude_tokenizer *self, etude_error *error, const json_t *config);
etude_status etude_prepare_decoding(etude_tokenizer *self, etude_error *error);
etude_status etude_find_cuts(etude_tokenizer *self, etude_error *error, const json_t *root);
uint64_t etude_tokenizer_digest(const etude_tokenizer *self);

/** Gives a new word an id that no other has. */
etude_status etude_tokenizer_define(etude_tokenizer *self, etude_error *error, etude_span word,
                                    int64_t id);

#endif
