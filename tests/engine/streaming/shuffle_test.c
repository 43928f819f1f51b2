#include "base/random.h"
#include "streaming/order.h"
#include "streaming/share.h"
#include "support/cmocka.h"

enum { MOST_RUNS = 60, MOST_RUN_SAMPLES = 40, MOST_SAMPLES = MOST_RUNS * MOST_RUN_SAMPLES };
enum { LAYOUTS = 300, MOST_LANES = 12, MOST_PIECES = MOST_RUNS + MOST_LANES };

static const etude_allocator *const allocator = &etude_system_allocator;

static etude_order plan(const int64_t *sizes, size_t runs, etude_shuffle shuffle) {
  etude_order order;
  etude_error error;
  assert_int_equal(etude_order_plan(allocator, &error, sizes, runs, &shuffle, &order), ETUDE_OK);
  return order;
}

static void gives_the_vectors_of_the_reference(void **state) {
  (void)state;
  const int64_t expected[] = {10, 12, 8, 13, 1, 11, 9, 4, 7, 3, 2, 6, 0, 5};
  etude_order order = plan((int64_t[]){3, 4, 0, 5, 2}, 5, (etude_shuffle){7, 1, 2, 2});
  for (int64_t i = 0; i < 14; i++) assert_int_equal(etude_order_place(&order, i).id, expected[i]);
  etude_order_release(allocator, &order);
}

typedef struct layout {
  size_t runs;
  int64_t sizes[MOST_RUNS], starts[MOST_RUNS];
  etude_shuffle shuffle;
} layout;

static int64_t draw(uint64_t seed, uint64_t index, uint64_t below) {
  return (int64_t)etude_bits_below(etude_hash(seed, index), below);
}

/* Some runs are empty, and some layouts have fewer samples than lanes. */
static layout random_layout(uint64_t seed) {
  layout made = {
      .runs = (size_t)draw(seed, 0, seed % 5 ? MOST_RUNS : 4),
      .shuffle = {seed, draw(seed, 1, 5), 1 + draw(seed, 2, MOST_LANES), 1 + draw(seed, 3, 5)}};
  for (size_t i = 0; i < made.runs; i++) {
    made.sizes[i] =
        draw(seed, 100 + i, 6) ? draw(seed, 200 + i, seed % 5 ? MOST_RUN_SAMPLES : 3) : 0;
    made.starts[i] = i ? made.starts[i - 1] + made.sizes[i - 1] : 0;
  }
  return made;
}

static void visits_each_sample_once(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < LAYOUTS; seed++) {
    layout made = random_layout(seed);
    if (seed % 10 == 1) made.shuffle.lanes = 0;
    etude_order order = plan(made.sizes, made.runs, made.shuffle);
    assert_int_equal(order.samples,
                     made.runs ? made.starts[made.runs - 1] + made.sizes[made.runs - 1] : 0);
    bool seen[MOST_SAMPLES] = {false};
    for (int64_t position = 0; position < order.samples; position++) {
      const etude_place place = etude_order_place(&order, position);
      assert_in_range(place.in_run, 0, made.sizes[place.piece->run] - 1);
      assert_int_equal(place.id, made.starts[place.piece->run] + place.in_run);
      assert_true(made.shuffle.lanes || place.id == position);
      assert_false(seen[place.id]);
      seen[place.id] = true;
    }
    etude_order_release(allocator, &order);
  }
}

/* A piece is resident from its first use to its last. */
static void holds_no_more_than_lanes_times_window_pieces(void **state) {
  (void)state;
  int reached = 0;
  for (uint64_t seed = 0; seed < LAYOUTS; seed++) {
    const layout made = random_layout(seed);
    etude_order order = plan(made.sizes, made.runs, made.shuffle);
    int64_t used[MOST_PIECES] = {0}, resident = 0, peak = 0, pieces = 0;
    for (int64_t position = 0; position < order.samples; position++) {
      const etude_piece *piece = etude_order_place(&order, position).piece;
      int64_t *count = &used[piece - order.pieces];
      pieces += *count == 0;
      resident += (*count)++ == 0;
      if (resident > peak) peak = resident;
      resident -= *count == piece->samples;
    }
    assert_true(peak <= made.shuffle.lanes * made.shuffle.window);
    assert_true(pieces < (int64_t)made.runs + made.shuffle.lanes);
    reached += peak == made.shuffle.lanes * made.shuffle.window;
    etude_order_release(allocator, &order);
  }
  assert_true(reached > LAYOUTS / 10);
}

static void keeps_the_lanes_but_not_the_order_from_epoch_to_epoch(void **state) {
  (void)state;
  int64_t sizes[32], lane_of[3200], unmoved = 0;
  for (int i = 0; i < 32; i++) sizes[i] = 100;
  etude_order first = plan(sizes, 32, (etude_shuffle){5, 0, 4, 2});
  etude_order second = plan(sizes, 32, (etude_shuffle){5, 1, 4, 2});
  for (int64_t at = 0; at < 3200; at++) lane_of[etude_order_place(&first, at).id] = at % 4;
  for (int64_t at = 0; at < 3200; at++) {
    assert_int_equal(lane_of[etude_order_place(&second, at).id], at % 4);
    unmoved += etude_order_place(&first, at).id == etude_order_place(&second, at).id;
  }
  assert_true(unmoved < 32);
  etude_order_release(allocator, &first);
  etude_order_release(allocator, &second);
}

static void check_batch(etude_share share, int64_t lanes, const etude_epoch *epoch, int64_t batch) {
  bool seen[64] = {false};
  int64_t total = 0;
  const int64_t rows = etude_epoch_rows(epoch, batch), first = batch * epoch->batch_size;
  for (share.rank = 0; share.rank < share.ranks; share.rank++) {
    int64_t positions[64];
    const int64_t count = etude_share_positions(share, lanes, epoch, batch, positions);
    assert_in_range(count, rows / share.ranks, (rows + share.ranks - 1) / share.ranks);
    assert_true(count <= etude_share_most_rows(share, epoch));
    for (int64_t i = 0; i < count; i++) {
      assert_in_range(positions[i], i ? positions[i - 1] + 1 : first, first + rows - 1);
      assert_false(seen[positions[i] - first]);
      seen[positions[i] - first] = true;
      if (rows % lanes == 0 && rows % share.ranks == 0 && rows == epoch->batch_size)
        assert_true(etude_share_has_lane(share, lanes, epoch, positions[i] % lanes));
    }
    total += count;
  }
  assert_int_equal(total, rows);
}

static void divides_each_batch_evenly_among_any_ranks(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 2000; seed++) {
    const int nodes = 1 + (int)draw(seed, 0, 6);
    const etude_share share = {0, nodes * (1 + (int)draw(seed, 1, 3)), nodes};
    const etude_epoch epoch = {.samples = 1 + draw(seed, 2, 200),
                               .batch_size = 1 + draw(seed, 3, 64)};
    for (int64_t batch = 0; batch < etude_epoch_batches(&epoch); batch++)
      check_batch(share, 1 + draw(seed, 4, MOST_LANES), &epoch, batch);
  }
}

static void gives_a_node_the_positions_of_its_remainder(void **state) {
  (void)state;
  int64_t positions[3];
  const etude_epoch epoch = {.samples = 100, .batch_size = 8};
  assert_int_equal(etude_share_positions((etude_share){3, 4, 2}, 4, &epoch, 1, positions), 2);
  assert_memory_equal(positions, ((int64_t[]){13, 15}), 2 * sizeof *positions);
  etude_error error;
  assert_int_equal(etude_check_share(&error, (etude_share){0, 3, 2}), ETUDE_ERR_ARGUMENT);
  assert_int_equal(etude_check_share(&error, (etude_share){2, 2, 1}), ETUDE_ERR_ARGUMENT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gives_the_vectors_of_the_reference),
      cmocka_unit_test(visits_each_sample_once),
      cmocka_unit_test(holds_no_more_than_lanes_times_window_pieces),
      cmocka_unit_test(keeps_the_lanes_but_not_the_order_from_epoch_to_epoch),
      cmocka_unit_test(divides_each_batch_evenly_among_any_ranks),
      cmocka_unit_test(gives_a_node_the_positions_of_its_remainder),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
