#include "base/allocator.h"

#include "counting_allocator.h"
#include "support/cmocka.h"

#include <string.h>

static void zeroes_items_even_in_reused_memory(void **state) {
  (void)state;
  const char zeros[96] = {0};
  for (int round = 0; round < 3; round++) {
    char *items = etude_allocate(&etude_system_allocator, 12, 8);
    assert_memory_equal(items, zeros, sizeof zeros);
    memset(items, 1, sizeof zeros);
    etude_free(&etude_system_allocator, items);
  }
}

static void never_asks_the_host_for_nothing_or_to_free_null(void **state) {
  (void)state;
  counts seen = {0};
  const etude_allocator allocator = counting_allocator(&seen);
  void *items = etude_allocate(&allocator, 0, 8);
  assert_non_null(items);
  assert_int_equal(seen.last_bytes, 1);
  etude_free(&allocator, items);
  etude_free(&allocator, NULL);
  assert_int_equal(seen.live, 0);
}

static void refuses_a_count_whose_bytes_would_wrap(void **state) {
  (void)state;
  assert_null(etude_allocate(&etude_system_allocator, SIZE_MAX / 8 + 2, 8));
}

static void aligns_to_any_power_of_two(void **state) {
  (void)state;
  for (size_t alignment = 1; alignment <= 65536; alignment *= 2) {
    void *memory = etude_allocate_aligned(&etude_system_allocator, 100, alignment);
    assert_non_null(memory);
    assert_int_equal((uintptr_t)memory % alignment, 0);
    etude_free(&etude_system_allocator, memory);
  }
}

static void grows_a_list_and_keeps_its_items(void **state) {
  (void)state;
  counts seen = {0};
  const etude_allocator allocator = counting_allocator(&seen);
  ETUDE_LIST(int) list = {0};
  int moves = 0;
  for (int i = 0; i < 1000; i++) {
    const size_t capacity = list.capacity;
    assert_true(ETUDE_RESERVE(&allocator, &list, 1));
    moves += list.capacity != capacity;
    list.items[list.count++] = i;
  }
  assert_int_equal(moves, 8); /* 8, 16, ... 1024 */
  assert_true(ETUDE_RESERVE(&allocator, &list, 5000));
  assert_true(list.capacity >= 6000);
  for (int i = 0; i < 1000; i++) assert_int_equal(list.items[i], i);
  etude_free(&allocator, list.items);
  assert_int_equal(seen.live, 0);
}

static void leaves_a_list_alone_if_it_cannot_grow(void **state) {
  (void)state;
  counts seen = {0};
  const etude_allocator allocator = counting_allocator(&seen);
  ETUDE_LIST(int) list = {0};
  assert_true(ETUDE_RESERVE(&allocator, &list, 8));
  list.items[list.count++] = 7;
  seen.refuse = true;
  assert_true(ETUDE_RESERVE(&allocator, &list, 7));
  assert_false(ETUDE_RESERVE(&allocator, &list, 8));
  assert_int_equal(list.capacity, 8);
  assert_int_equal(list.items[0], 7);
  etude_free(&allocator, list.items);
}

static void rounds_up_to_a_multiple(void **state) {
  (void)state;
  assert_int_equal(etude_round_up(0, 256), 0);
  assert_int_equal(etude_round_up(1, 256), 256);
  assert_int_equal(etude_round_up(256, 256), 256);
  assert_int_equal(etude_round_up(10, 3), 12);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(zeroes_items_even_in_reused_memory),
      cmocka_unit_test(never_asks_the_host_for_nothing_or_to_free_null),
      cmocka_unit_test(refuses_a_count_whose_bytes_would_wrap),
      cmocka_unit_test(aligns_to_any_power_of_two),
      cmocka_unit_test(grows_a_list_and_keeps_its_items),
      cmocka_unit_test(leaves_a_list_alone_if_it_cannot_grow),
      cmocka_unit_test(rounds_up_to_a_multiple),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
