/* Merges the commonest pair again and again. Each pair knows the words that it is in, so a merge
 * visits only those, and changes only the counts of its neighbours. */
#include "tokenizer/heap.h"
#include "tokenizer/training.h"

typedef struct word {
  int32_t *ids;
  size_t length;
} word;

typedef struct pair {
  int32_t left, right;
  int64_t count;
  size_t last_place; /* from 1, or 0 if it has none */
  bool has_grown;    /* since it was last queued */
} pair;

/** A link in the list of words that have, or once had, a pair. */
typedef struct place {
  size_t word, earlier;
} place;

typedef struct learner {
  etude_training *training;
  const etude_allocator *allocator;
  int32_t *ids; /* of all words */
  word *words;
  etude_pair_table pair_numbers;
  ETUDE_LIST(pair) pairs;
  ETUDE_LIST(place) places;
  etude_id_list grown;
  etude_heap queue; /* in which a count may be too high, but never too low */
} learner;

static pair *find_pair(const learner *self, int32_t left, int32_t right) {
  return &self->pairs.items[etude_pair_table_find(&self->pair_numbers, left, right)];
}

static bool add_pair(learner *self, int32_t left, int32_t right, size_t in_word) {
  if (!ETUDE_RESERVE(self->allocator, &self->pairs, 1) ||
      !ETUDE_RESERVE(self->allocator, &self->places, 1) ||
      !ETUDE_RESERVE(self->allocator, &self->grown, 1))
    return false;
  int32_t number = etude_pair_table_find(&self->pair_numbers, left, right);
  if (number < 0) {
    number = (int32_t)self->pairs.count;
    if (!etude_pair_table_set(self->allocator, &self->pair_numbers, left, right, number))
      return false;
    self->pairs.items[self->pairs.count++] = (pair){.left = left, .right = right};
  }

  pair *found = &self->pairs.items[number];
  found->count += self->training->word_counts.items[in_word];
  if (!found->has_grown) self->grown.items[self->grown.count++] = number;
  found->has_grown = true;
  if (!found->last_place || self->places.items[found->last_place - 1].word != in_word) {
    self->places.items[self->places.count++] = (place){in_word, found->last_place};
    found->last_place = self->places.count;
  }
  return true;
}

/* Of pairs with one count, that with the lowest ids goes first, as in the `tokenizers` package. */
static bool enqueue(learner *self, const pair *entry) {
  const etude_heap_entry queued = {-entry->count, (int64_t)entry->left << 32 | entry->right};
  return !entry->count || etude_heap_push(self->allocator, &self->queue, queued);
}

static bool enqueue_grown(learner *self) {
  while (self->grown.count) {
    pair *entry = &self->pairs.items[self->grown.items[--self->grown.count]];
    entry->has_grown = false;
    if (!enqueue(self, entry)) return false;
  }
  return true;
}

static bool count_first_pairs(learner *self) {
  const etude_training *training = self->training;
  const size_t count = training->word_counts.count;
  self->ids = etude_allocate(self->allocator, training->words.text.count, sizeof *self->ids);
  self->words = etude_allocate(self->allocator, count, sizeof *self->words);
  if (!self->ids || !self->words) return false;

  int32_t *ids = self->ids;
  for (size_t number = 0; number < count; number++) {
    const etude_span text = etude_word_table_at(&training->words, (int32_t)number);
    self->words[number] = (word){ids, text.bytes};
    for (size_t i = 0; i < text.bytes; i++) {
      ids[i] = training->byte_ids[(uint8_t)text.text[i]];
      if (i > 0 && !add_pair(self, ids[i - 1], ids[i], number)) return false;
    }
    ids += text.bytes;
  }
  return true;
}

static bool merge_in_word(learner *self, etude_merge merge, size_t number) {
  int32_t *ids = self->words[number].ids;
  const size_t length = self->words[number].length;
  const int64_t weight = self->training->word_counts.items[number];
  size_t kept = 0;
  for (size_t at = 0; at < length; at++) {
    if (at + 1 == length || ids[at] != merge.left || ids[at + 1] != merge.right) {
      ids[kept++] = ids[at];
      continue;
    }
    find_pair(self, merge.left, merge.right)->count -= weight;
    if (kept > 0) {
      find_pair(self, ids[kept - 1], merge.left)->count -= weight;
      if (!add_pair(self, ids[kept - 1], merge.result, number)) return false;
    }
    if (at + 2 < length) {
      find_pair(self, merge.right, ids[at + 2])->count -= weight;
      if (!add_pair(self, merge.result, ids[at + 2], number)) return false;
    }
    ids[kept++] = merge.result;
    at++;
  }
  self->words[number].length = kept;
  return true;
}

static bool merge_everywhere(learner *self, pair *best) {
  etude_training *training = self->training;
  const etude_span left = etude_word_table_at(&training->tokens, best->left);
  const etude_span right = etude_word_table_at(&training->tokens, best->right);
  char joined[2 * ETUDE_MAX_TRAINED_WORD_BYTES];
  memcpy(joined, left.text, left.bytes);
  memcpy(joined + left.bytes, right.text, right.bytes);
  const etude_span token = {joined, left.bytes + right.bytes};
  const etude_merge merge = {best->left, best->right,
                             etude_word_table_add(self->allocator, &training->tokens, token)};
  if (merge.result < 0 || !ETUDE_RESERVE(self->allocator, &training->merges, 1)) return false;
  training->merges.items[training->merges.count++] = merge;

  size_t link = best->last_place;
  best->last_place = 0;
  for (; link; link = self->places.items[link - 1].earlier)
    if (!merge_in_word(self, merge, self->places.items[link - 1].word)) return false;
  return enqueue_grown(self);
}

static bool learn(learner *self) {
  const etude_training *training = self->training;
  if (!count_first_pairs(self) || !enqueue_grown(self)) return false;
  while (self->queue.count && training->tokens.ends.count < (size_t)training->request->vocab_size) {
    const etude_heap_entry top = etude_heap_pop(&self->queue);
    pair *best = find_pair(self, (int32_t)(top.tie >> 32), (int32_t)(top.tie & INT32_MAX));
    const bool is_stale = best->count != -top.key;
    if (!is_stale && best->count < training->request->min_frequency) break;
    if (!(is_stale ? enqueue(self, best) : merge_everywhere(self, best))) return false;
  }
  return true;
}

bool etude_learn_merges(etude_training *training) {
  learner self = {.training = training, .allocator = training->allocator};
  const bool fits = learn(&self);
  etude_free(self.allocator, self.ids);
  etude_free(self.allocator, self.words);
  etude_free(self.allocator, self.pair_numbers.slots);
  etude_free(self.allocator, self.pairs.items);
  etude_free(self.allocator, self.places.items);
  etude_free(self.allocator, self.grown.items);
  etude_free(self.allocator, self.queue.items);
  return fits;
}
