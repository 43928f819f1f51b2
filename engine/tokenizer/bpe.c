/* Merges a word's bytes, lowest rank first and then leftmost first, in O(n log n). */
#include "tokenizer/encoder.h"

static bool look_up_whole(etude_encoder *self, etude_span word, int32_t *id) {
  self->spelt.count = 0;
  for (size_t i = 0; i < word.bytes; i++) {
    char room[2];
    const etude_span letter = etude_alphabet_spell((uint8_t)word.text[i], room);
    if (!etude_append_bytes(self->allocator, &self->spelt, letter)) return false;
  }
  *id = etude_model_id(self->tokenizer, etude_bytes_span(&self->spelt));
  return true;
}

/* Queues the merge of a symbol with the next, if there is one. */
static inline bool offer(etude_encoder *self, int32_t at) {
  etude_symbol *symbol = &self->symbols.items[at];
  symbol->rank = -1;
  if (symbol->next < 0) return true;
  const int32_t next_id = self->symbols.items[symbol->next].id;
  symbol->rank = etude_pair_table_find(&self->tokenizer->bpe.ranks, symbol->id, next_id);
  return symbol->rank < 0 ||
         etude_heap_push(self->allocator, &self->merges, (etude_heap_entry){symbol->rank, at});
}

/* Merges ids[0..*count) in place. */
static bool merge(etude_encoder *self, int32_t *ids, size_t *count) {
  if (!ETUDE_RESERVE(self->allocator, &self->symbols, *count)) return false;
  etude_symbol *symbols = self->symbols.items;
  const int32_t last = (int32_t)*count - 1;
  self->merges.count = 0;
  for (int32_t at = last; at >= 0; at--) {
    symbols[at] =
        (etude_symbol){.id = ids[at], .previous = at - 1, .next = at < last ? at + 1 : -1};
    if (!offer(self, at)) return false;
  }

  while (self->merges.count) {
    const etude_heap_entry best = etude_heap_pop(&self->merges);
    const int32_t at = (int32_t)best.tie;
    etude_symbol *left = &symbols[at];
    if (left->rank != best.key) continue; /* one of the two has been merged since */
    etude_symbol *right = &symbols[left->next];
    right->rank = -1;
    left->id = self->tokenizer->bpe.merges.items[best.key].result;
    left->next = right->next;
    if (left->next >= 0) symbols[left->next].previous = at;
    if (!offer(self, at) || (left->previous >= 0 && !offer(self, left->previous))) return false;
  }

  *count = 0;
  for (int32_t at = 0; at >= 0; at = symbols[at].next) ids[(*count)++] = symbols[at].id;
  return true;
}

bool etude_bpe_encode(etude_encoder *encoder, etude_span word) {
  const etude_bpe *bpe = &encoder->tokenizer->bpe;
  int32_t *ids = encoder->ids.items + encoder->ids.count;
  if (bpe->ignores_merges && word.bytes <= encoder->tokenizer->longest_model_word) {
    if (!look_up_whole(encoder, word, ids)) return false;
    if (*ids != ETUDE_NO_TOKEN) {
      encoder->ids.count++;
      return true;
    }
  }

  size_t count = 0;
  for (size_t i = 0; i < word.bytes; i++) {
    ids[count] = bpe->byte_ids[(uint8_t)word.text[i]];
    count += ids[count] != ETUDE_NO_TOKEN;
  }
  if (count > 1 && bpe->merges.count && !merge(encoder, ids, &count)) return false;
  encoder->ids.count += count;
  return true;
}
