/* Maps pairs of numbers to numbers, none of them negative. */
#ifndef ETUDE_TOKENIZER_PAIR_TABLE_H
#define ETUDE_TOKENIZER_PAIR_TABLE_H

#include "base/allocator.h"

#include <stdint.h>

typedef struct etude_pair_slot {
  int32_t left, right;
  int32_t successor; /* the value plus 1, or 0 in an empty slot */
} etude_pair_slot;

/** All zero is the empty table. Its owner frees `slots`. */
typedef struct etude_pair_table {
  etude_pair_slot *slots;
  size_t count, slot_count;
} etude_pair_table;

/** The pair's slot, or the empty one where it belongs. The table must have slots. */
static inline etude_pair_slot *etude_pair_table_slot(const etude_pair_table *table, int32_t left,
                                                     int32_t right) {
  const uint64_t key = (uint64_t)left * UINT64_C(0xBF58476D1CE4E5B9) ^ (uint64_t)right;
  for (size_t at = key * UINT64_C(0x9E3779B97F4A7C15) >> 32;; at++) {
    etude_pair_slot *slot = &table->slots[at & (table->slot_count - 1)];
    if (!slot->successor || (slot->left == left && slot->right == right)) return slot;
  }
}

/** The pair's value, or -1. */
static inline int32_t etude_pair_table_find(const etude_pair_table *table, int32_t left,
                                            int32_t right) {
  return table->count ? etude_pair_table_slot(table, left, right)->successor - 1 : -1;
}

/** Adds or replaces. On false the table is unchanged. */
bool etude_pair_table_set(const etude_allocator *allocator, etude_pair_table *table, int32_t left,
                          int32_t right, int32_t value);

#endif
