#include "tokenizer/added_tokens.h"

bool etude_added_tokens_insert(const etude_allocator *allocator, etude_added_tokens *set,
                               etude_span text, etude_added_token token) {
  int32_t node = 0;
  for (size_t i = 0; i < text.bytes; i++) {
    const uint8_t byte = (uint8_t)text.text[i];
    int32_t next = etude_pair_table_find(&set->edges, node, byte);
    if (next < 0) {
      if (!ETUDE_RESERVE(allocator, &set->nodes, 1)) return false;
      set->nodes.items[set->nodes.count++] = (etude_added_token){0};
      next = (int32_t)set->nodes.count;
      if (!etude_pair_table_set(allocator, &set->edges, node, byte, next)) return false;
    }
    node = next;
  }
  token.exists = true;
  set->nodes.items[node - 1] = token;
  set->starts_one[(uint8_t)text.text[0]] = true;
  return true;
}

const etude_added_token *etude_added_tokens_find(const etude_added_tokens *set, etude_span text,
                                                 size_t from, size_t *start, size_t *end) {
  if (!set->nodes.count) return NULL;
  for (size_t first = from; first < text.bytes; first++) {
    if (!set->starts_one[(uint8_t)text.text[first]]) continue;
    const etude_added_token *longest = NULL;
    int32_t node = 0;
    for (size_t at = first; at < text.bytes; at++) {
      node = etude_pair_table_find(&set->edges, node, (uint8_t)text.text[at]);
      if (node < 0) break;
      if (!set->nodes.items[node - 1].exists) continue;
      longest = &set->nodes.items[node - 1];
      *start = first;
      *end = at + 1;
    }
    if (longest) return longest;
  }
  return NULL;
}

void etude_added_tokens_free(const etude_allocator *allocator, etude_added_tokens *set) {
  etude_free(allocator, set->edges.slots);
  etude_free(allocator, set->nodes.items);
}
