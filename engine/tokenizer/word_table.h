/* Numbers distinct strings from 0, in the order in which they came. */
#ifndef ETUDE_TOKENIZER_WORD_TABLE_H
#define ETUDE_TOKENIZER_WORD_TABLE_H

#include "text/text_file.h"

#include <string.h>

typedef struct etude_word_slot {
  uint32_t hash;
  int32_t successor; /* the word's number plus 1, or 0 in an empty slot */
} etude_word_slot;

/** All zero is the empty table. */
typedef struct etude_word_table {
  etude_byte_list text;
  ETUDE_LIST(size_t) ends; /* of each word in `text` */
  etude_word_slot *slots;
  size_t slot_count;
} etude_word_table;

/** Folds a string into a key, with the same result on any machine. */
uint64_t etude_hash_span(uint64_t key, etude_span text);

/** The word's number, or -1. */
int32_t etude_word_table_find(const etude_word_table *table, etude_span word);

/** The word's number, which is new if the word is, or -1 if it does not fit. */
int32_t etude_word_table_add(const etude_allocator *allocator, etude_word_table *table,
                             etude_span word);

/** Valid until the next word is added. */
etude_span etude_word_table_at(const etude_word_table *table, int32_t number);

void etude_word_table_free(const etude_allocator *allocator, etude_word_table *table);

#endif
