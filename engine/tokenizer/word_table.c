#include "tokenizer/word_table.h"

#include "base/random.h"

enum { FIRST_SLOTS = 1024, MOST_SLOTS = 1 << 30 };

uint64_t etude_hash_span(uint64_t key, etude_span text) {
  uint64_t block = 0;
  for (size_t i = 0; i < text.bytes; i++) {
    block = block << 8 | (uint8_t)text.text[i];
    if (i % 8 == 7) key = etude_hash(key, block);
  }
  return etude_hash(key ^ text.bytes, block);
}

etude_span etude_word_table_at(const etude_word_table *table, int32_t number) {
  const size_t start = number ? table->ends.items[number - 1] : 0;
  return (etude_span){etude_bytes_span(&table->text).text + start,
                      table->ends.items[number] - start};
}

/* The word's slot, or the empty one where it belongs. */
static etude_word_slot *slot_of(const etude_word_table *table, etude_span word, uint32_t hash) {
  for (size_t at = hash;; at++) {
    etude_word_slot *slot = &table->slots[at & (table->slot_count - 1)];
    if (!slot->successor) return slot;
    if (slot->hash != hash) continue;
    const etude_span held = etude_word_table_at(table, slot->successor - 1);
    if (held.bytes == word.bytes && memcmp(held.text, word.text, word.bytes) == 0) return slot;
  }
}

static bool grow(const etude_allocator *allocator, etude_word_table *table) {
  const size_t count = table->slot_count ? 2 * table->slot_count : FIRST_SLOTS;
  if (count > MOST_SLOTS) return false;
  etude_word_slot *slots = etude_allocate(allocator, count, sizeof *slots);
  if (!slots) return false;
  for (size_t i = 0; i < table->slot_count; i++) {
    if (!table->slots[i].successor) continue;
    size_t at = table->slots[i].hash & (count - 1);
    while (slots[at].successor) at = (at + 1) & (count - 1);
    slots[at] = table->slots[i];
  }
  etude_free(allocator, table->slots);
  table->slots = slots;
  table->slot_count = count;
  return true;
}

int32_t etude_word_table_find(const etude_word_table *table, etude_span word) {
  if (!table->slot_count) return -1;
  return slot_of(table, word, (uint32_t)etude_hash_span(0, word))->successor - 1;
}

int32_t etude_word_table_add(const etude_allocator *allocator, etude_word_table *table,
                             etude_span word) {
  if (2 * table->ends.count >= table->slot_count && !grow(allocator, table)) return -1;
  const uint32_t hash = (uint32_t)etude_hash_span(0, word);
  etude_word_slot *slot = slot_of(table, word, hash);
  if (!slot->successor) {
    if (!ETUDE_RESERVE(allocator, &table->ends, 1)) return -1;
    if (!etude_append_bytes(allocator, &table->text, word)) return -1;
    table->ends.items[table->ends.count++] = table->text.count;
    *slot = (etude_word_slot){hash, (int32_t)table->ends.count};
  }
  return slot->successor - 1;
}

void etude_word_table_free(const etude_allocator *allocator, etude_word_table *table) {
  etude_free(allocator, table->text.items);
  etude_free(allocator, table->ends.items);
  etude_free(allocator, table->slots);
}
