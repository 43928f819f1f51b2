#include "streaming/share.h"

#include <stdlib.h>

etude_status etude_check_share(etude_error *error, etude_share share) {
  if (share.rank >= 0 && share.rank < share.ranks && share.nodes > 0 &&
      share.ranks % share.nodes == 0)
    return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT,
                    "there is no rank %d among %d ranks that are spread evenly over %d nodes",
                    share.rank, share.ranks, share.nodes);
}

static int node_of(etude_share share) {
  return share.rank / (share.ranks / share.nodes);
}

/* Then node j takes the positions p with p mod nodes = j, and so whole lanes. */
static bool takes_turns(etude_share share, int64_t lanes, const etude_epoch *epoch) {
  return lanes % share.nodes == 0 && epoch->batch_size % share.nodes == 0;
}

/* The first slices are the longer, so a rank that has nothing of a batch has nothing of the rest.
 */
static int64_t slice_start(int64_t count, int64_t slice, int64_t slices) {
  return count / slices * slice + (slice < count % slices ? slice : count % slices);
}

/* How many of 0 to count - 1 leave this remainder. */
static int64_t count_with_remainder(int64_t count, int64_t remainder, int64_t modulus) {
  return count / modulus + (remainder < count % modulus);
}

static int compare_positions(const void *a, const void *b) {
  const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
  return (first > second) - (first < second);
}

static int64_t slice_by_lanes(etude_share share, int64_t lanes, int64_t first, int64_t rows,
                              int64_t *out) {
  const int64_t start = slice_start(rows, share.rank, share.ranks);
  const int64_t end = slice_start(rows, share.rank + 1, share.ranks);
  int64_t passed = 0;
  for (int64_t lane = 0; lane < lanes && passed < end; lane++) {
    const int64_t first_row = (lane - first % lanes + lanes) % lanes;
    for (int64_t row = first_row; row < rows && passed < end; row += lanes, passed++)
      if (passed >= start) out[passed - start] = first + row;
  }
  qsort(out, (size_t)(end - start), sizeof *out, compare_positions);
  return end - start;
}

int64_t etude_share_positions(etude_share share, int64_t lanes, const etude_epoch *epoch,
                              int64_t batch, int64_t *out) {
  const int64_t first = batch * epoch->batch_size, rows = etude_epoch_rows(epoch, batch);
  if (!takes_turns(share, lanes, epoch)) return slice_by_lanes(share, lanes, first, rows, out);

  const int node = node_of(share), neighbours = share.ranks / share.nodes;
  const int64_t of_node = count_with_remainder(rows, node, share.nodes);
  const int64_t start = slice_start(of_node, share.rank % neighbours, neighbours);
  const int64_t end = slice_start(of_node, share.rank % neighbours + 1, neighbours);
  for (int64_t i = start; i < end; i++) out[i - start] = first + node + i * share.nodes;
  return end - start;
}

int64_t etude_share_most_rows(etude_share share, const etude_epoch *epoch) {
  return etude_epoch_rows(epoch, 0) / share.ranks + 1;
}

bool etude_share_has_lane(etude_share share, int64_t lanes, const etude_epoch *epoch,
                          int64_t lane) {
  const int node = node_of(share);
  if (takes_turns(share, lanes, epoch)) return lane % share.nodes == node;
  return (lane + 1) * share.nodes > node * lanes && lane * share.nodes < (node + 1) * lanes;
}
