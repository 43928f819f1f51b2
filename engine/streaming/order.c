#include "streaming/order.h"

#include "base/random.h"
#include "data/permutation.h"

#include <stdlib.h>

enum { TAPE_STREAM, DEAL_STREAM, WINDOW_STREAM };

typedef struct planner {
  const etude_shuffle *shuffle;
  etude_order *order;
  etude_piece *whole, *tape; /* the runs that are not empty, in order and as dealt */
  size_t *hand_ends;
  size_t run_count, piece_count, window_count;
} planner;

static size_t hand_of(uint64_t key, size_t hands, size_t item) {
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an order has a lane at least
  return etude_permute(etude_hash(key, item / hands), hands, item % hands);
}

/* Each round gives every hand one item, so that each hand spans the whole list. The hands are laid
 * end to end. */
static void deal(const etude_piece *items, size_t count, size_t hands, uint64_t key,
                 etude_piece *out, size_t *hand_ends) {
  for (size_t hand = 0; hand <= hands; hand++) hand_ends[hand] = 0;
  for (size_t i = 0; i < count; i++) hand_ends[hand_of(key, hands, i) + 1]++;
  for (size_t hand = 1; hand < hands; hand++) hand_ends[hand] += hand_ends[hand - 1];
  for (size_t i = 0; i < count; i++) out[hand_ends[hand_of(key, hands, i)]++] = items[i];
}

static uint64_t lane_key(const etude_shuffle *shuffle, uint64_t stream, int64_t lane) {
  const uint64_t of_stream = etude_hash(etude_hash(0, shuffle->seed), stream);
  return etude_hash(etude_hash(of_stream, (uint64_t)shuffle->epoch), (uint64_t)lane);
}

static void add_window(planner *self, size_t pieces, uint64_t key, int64_t *start) {
  etude_window *window = &self->order->windows[self->window_count++];
  *window = (etude_window){*start, 0, key, self->piece_count, pieces};
  for (size_t i = 0; i < pieces; i++) {
    etude_piece *piece = &self->order->pieces[self->piece_count++];
    piece->start = *start + window->samples;
    window->samples += piece->samples;
  }
  *start += window->samples;
}

static int compare_ids(const void *a, const void *b) {
  const int64_t first = ((const etude_piece *)a)->first_id;
  const int64_t second = ((const etude_piece *)b)->first_id;
  return (first > second) - (first < second);
}

static void add_lane(planner *self, int64_t lane, etude_piece *pieces, size_t count) {
  if (!count) return;
  const size_t windows = (count - 1) / (size_t)self->shuffle->window + 1;
  qsort(pieces, count, sizeof *pieces, compare_ids);
  deal(pieces, count, windows, lane_key(self->shuffle, DEAL_STREAM, lane),
       self->order->pieces + self->piece_count, self->hand_ends);
  const uint64_t key = lane_key(self->shuffle, WINDOW_STREAM, lane);
  int64_t start = 0;
  for (size_t w = 0; w < windows; w++)
    add_window(self, self->hand_ends[w] - (w ? self->hand_ends[w - 1] : 0), etude_hash(key, w),
               &start);
}

static void plan_shuffled(planner *self) {
  etude_order *order = self->order;
  const uint64_t key = etude_hash(etude_hash(0, self->shuffle->seed), TAPE_STREAM);
  deal(self->whole, self->run_count, (size_t)order->lanes, key, self->tape, self->hand_ends);

  etude_piece *next = self->tape, *own = self->whole; /* whose room is free now */
  for (int64_t lane = 0; lane < order->lanes; lane++) {
    size_t count = 0;
    int64_t left = order->samples / order->lanes + (lane < order->samples % order->lanes);
    for (; left > 0; left -= own[count++].samples) {
      own[count] = *next;
      if (own[count].samples > left) own[count].samples = left;
      next->first_id += own[count].samples;
      next->first_in_run += own[count].samples;
      next->samples -= own[count].samples;
      next += next->samples == 0;
    }
    add_lane(self, lane, own, count);
    order->first_windows[lane + 1] = self->window_count;
  }
}

static void plan_in_order(planner *self) {
  int64_t start = 0;
  for (size_t i = 0; i < self->run_count; i++) {
    self->order->pieces[i] = self->whole[i];
    add_window(self, 1, 0, &start);
  }
  self->order->first_windows[1] = self->window_count;
}

etude_status etude_order_plan(const etude_allocator *allocator, etude_error *error,
                              const int64_t *run_samples, size_t runs, const etude_shuffle *shuffle,
                              etude_order *out) {
  const bool is_shuffled = shuffle->lanes != 0;
  *out = (etude_order){.is_shuffled = is_shuffled, .lanes = is_shuffled ? shuffle->lanes : 1};
  if (is_shuffled &&
      (shuffle->lanes < 0 || shuffle->lanes > ETUDE_MAX_LANES || shuffle->window < 1))
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "a shuffle needs from 1 to %d lanes, and a window of at least 1",
                      ETUDE_MAX_LANES);

  const size_t most_pieces = runs + (size_t)out->lanes;
  out->first_windows = etude_allocate(allocator, (size_t)out->lanes + 1, sizeof(size_t));
  out->windows = etude_allocate(allocator, most_pieces, sizeof *out->windows);
  out->pieces = etude_allocate(allocator, most_pieces, sizeof *out->pieces);
  planner self = {.shuffle = shuffle,
                  .order = out,
                  .whole = etude_allocate(allocator, runs, sizeof *self.whole),
                  .tape = etude_allocate(allocator, runs, sizeof *self.tape),
                  .hand_ends = etude_allocate(allocator, most_pieces + 1, sizeof(size_t))};

  const bool fits = out->first_windows && out->windows && out->pieces && self.whole && self.tape &&
                    self.hand_ends;
  for (size_t run = 0; fits && run < runs; run++) {
    if (!run_samples[run]) continue;
    self.whole[self.run_count++] =
        (etude_piece){.run = (int64_t)run, .first_id = out->samples, .samples = run_samples[run]};
    out->samples += run_samples[run];
  }
  if (fits && is_shuffled) plan_shuffled(&self);
  if (fits && !is_shuffled) plan_in_order(&self);
  etude_free(allocator, self.whole);
  etude_free(allocator, self.tape);
  etude_free(allocator, self.hand_ends);
  return fits ? ETUDE_OK : etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to plan an epoch");
}

void etude_order_release(const etude_allocator *allocator, etude_order *order) {
  etude_free(allocator, order->first_windows);
  etude_free(allocator, order->windows);
  etude_free(allocator, order->pieces);
  *order = (etude_order){0};
}

/* Windows and pieces both begin with their start. Finds the last that starts at or before `at`. */
static const void *holder_of(const void *items, size_t count, size_t item_bytes, int64_t at) {
  const char *first = items;
  while (count > 1) {
    const size_t half = count / 2;
    const void *middle = first + half * item_bytes;
    if (*(const int64_t *)middle <= at) first = middle;
    count -= half;
  }
  return first;
}

etude_place etude_order_place(const etude_order *order, int64_t position) {
  const size_t *own = order->first_windows + position % order->lanes;
  int64_t at = position / order->lanes;
  const etude_window *window =
      holder_of(order->windows + own[0], own[1] - own[0], sizeof *window, at);
  if (order->is_shuffled)
    at = window->start + (int64_t)etude_permute(window->key, (uint64_t)window->samples,
                                                (uint64_t)(at - window->start));
  const etude_piece *piece =
      holder_of(order->pieces + window->first_piece, window->pieces, sizeof *piece, at);
  const int64_t offset = at - piece->start;
  return (etude_place){piece->first_id + offset, piece->first_in_run + offset, piece};
}
