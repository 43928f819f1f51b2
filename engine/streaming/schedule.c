#include "streaming/schedule.h"

#include <stdlib.h>

typedef struct scheduler {
  const etude_stream_set *set;
  const etude_stream_plan *plan;
  int64_t first, end; /* the positions that will be read */
  bool *is_listed;    /* of each piece */
  etude_schedule *out;
} scheduler;

static void add_need(scheduler *self, const etude_piece *piece, int64_t first, int64_t end) {
  const size_t shard = (size_t)(self->plan->runs[piece->run].shard - self->set->shards);
  self->is_listed[piece - self->plan->order.pieces] = true;
  self->out->needs[self->out->count++] = (etude_need){first, end, shard, NULL};
}

static void add_window(scheduler *self, const etude_window *window, int64_t lane) {
  const etude_order *order = &self->plan->order;
  const int64_t lanes = order->lanes;
  const int64_t first = window->start * lanes + lane;
  const int64_t end = first + (window->samples - 1) * lanes + 1;
  if (first >= self->first && end <= self->end) {
    for (size_t i = 0; i < window->pieces; i++)
      add_need(self, &order->pieces[window->first_piece + i], first, end);
    return;
  }

  /* Only a part of it will be read, which some of its pieces may have no sample in. */
  const int64_t passed = first < self->first ? (self->first - first + lanes - 1) / lanes : 0;
  size_t unseen = window->pieces;
  for (int64_t at = first + passed * lanes; at < end && at < self->end && unseen; at += lanes) {
    const etude_piece *piece = etude_order_place(order, at).piece;
    if (self->is_listed[piece - order->pieces]) continue;
    add_need(self, piece, first + passed * lanes, end);
    unseen--;
  }
}

static int compare_needs(const void *a, const void *b) {
  const etude_need *first = a, *second = b;
  if (first->first != second->first) return first->first < second->first ? -1 : 1;
  return (first->shard > second->shard) - (first->shard < second->shard);
}

etude_status etude_schedule_make(const etude_stream_set *set, etude_error *error,
                                 const etude_stream_plan *plan, const etude_epoch *epoch,
                                 etude_share share, int64_t first_batch, etude_schedule *out) {
  const etude_allocator *allocator = set->memory.allocator;
  const etude_order *order = &plan->order;
  size_t pieces = 0;
  for (size_t i = 0; i < order->first_windows[order->lanes]; i++)
    pieces += order->windows[i].pieces;
  *out = (etude_schedule){.needs = etude_allocate(allocator, pieces, sizeof *out->needs),
                          .upcoming = etude_allocate(allocator, set->shard_count, sizeof(void *))};
  scheduler self = {set, plan, first_batch * epoch->batch_size, epoch->samples, .out = out};
  if (epoch->drop_last) self.end -= epoch->samples % epoch->batch_size;
  if (out->needs && out->upcoming) self.is_listed = etude_allocate(allocator, pieces, sizeof(bool));
  if (!self.is_listed) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to plan an epoch");

  for (int64_t lane = 0; lane < order->lanes; lane++) {
    if (!etude_share_has_lane(share, order->lanes, epoch, lane)) continue;
    for (size_t i = order->first_windows[lane]; i < order->first_windows[lane + 1]; i++)
      add_window(&self, &order->windows[i], lane);
  }
  etude_free(allocator, self.is_listed);
  qsort(out->needs, out->count, sizeof *out->needs, compare_needs);
  for (size_t i = out->count; i-- > 0;) {
    etude_need *need = &out->needs[i];
    need->next = out->upcoming[need->shard];
    out->upcoming[need->shard] = need;
  }
  return ETUDE_OK;
}

void etude_schedule_release(const etude_stream_set *set, etude_schedule *schedule) {
  etude_free(set->memory.allocator, schedule->needs);
  etude_free(set->memory.allocator, (void *)schedule->upcoming);
  *schedule = (etude_schedule){0};
}

const etude_need *etude_schedule_next(etude_schedule *schedule, size_t shard, int64_t position) {
  const etude_need **need = &schedule->upcoming[shard];
  while (*need && (*need)->end <= position) *need = (*need)->next;
  return *need;
}
