#include "base/host_memory.h"

#include "base/cores_cgroup.h"
#include "counting_allocator.h"
#include "support/cmocka.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

/* NULL unless AddressSanitizer is linked in. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __asan_address_is_poisoned(const volatile void *address) __attribute__((weak));

enum { HUGE_PAGE = 2 << 20 };

static const size_t sizes[] = {0, 1, 1000, HUGE_PAGE - 1, HUGE_PAGE, 2 * (size_t)HUGE_PAGE + 1};

static void aligns_blocks_that_are_usable_to_the_end(void **state) {
  (void)state;
  for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
    char *memory = etude_host_allocate(&etude_system_allocator, sizes[i]);
    assert_non_null(memory);
    assert_int_equal((uintptr_t)memory % (sizes[i] < HUGE_PAGE ? 256 : HUGE_PAGE), 0);
    memset(memory, 1, sizes[i]);
    if (__asan_address_is_poisoned && sizes[i])
      assert_true(__asan_address_is_poisoned(memory + sizes[i]));
    etude_host_release(&etude_system_allocator, memory, sizes[i]);
  }
}

static void takes_every_size_from_the_hosts_allocator(void **state) {
  (void)state;
  counts seen = {0};
  const etude_allocator allocator = counting_allocator(&seen);
  for (size_t i = 1; i < sizeof sizes / sizeof sizes[0]; i++) {
    seen.refuse = false;
    void *memory = etude_host_allocate(&allocator, sizes[i]);
    assert_int_equal(seen.live, 1);
    assert_int_equal(seen.last_bytes, sizes[i]);
    etude_host_release(&allocator, memory, sizes[i]);
    assert_int_equal(seen.live, 0);
    seen.refuse = true;
    assert_null(etude_host_allocate(&allocator, sizes[i]));
  }
}

static void refuses_a_size_that_would_wrap(void **state) {
  (void)state;
  assert_null(etude_host_allocate(&etude_system_allocator, SIZE_MAX));
  assert_null(etude_host_allocate(&etude_system_allocator, SIZE_MAX - HUGE_PAGE));
}

/* Asks the kernel whether an address is mapped, with the advice to use huge pages. */
static bool wants_huge_pages(uintptr_t address) {
  FILE *maps = fopen("/proc/self/smaps", "r");
  assert_non_null(maps);
  bool inside = false;
  bool advised = false;
  for (char line[4096]; fgets(line, sizeof line, maps);) {
    char *rest = NULL;
    const uintmax_t start = strtoumax(line, &rest, 16);
    if (*rest == '-') inside = address >= start && address < strtoumax(rest + 1, NULL, 16);
    if (inside && strstr(line, "VmFlags:") && strstr(line, " hg")) advised = true;
  }
  assert_int_equal(fclose(maps), 0);
  return advised;
}

/* A kernel may have none, and qemu-user accepts the advice without passing it on. */
static bool system_takes_the_advice(void) {
  void *memory = mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(memory != MAP_FAILED);
  const bool taken =
      madvise(memory, HUGE_PAGE, MADV_HUGEPAGE) == 0 && wants_huge_pages((uintptr_t)memory);
  assert_int_equal(munmap(memory, HUGE_PAGE), 0);
  return taken;
}

static void puts_a_large_block_on_huge_pages_until_it_is_released(void **state) {
  (void)state;
  if (!system_takes_the_advice()) skip();
  const size_t bytes = 3 * (size_t)HUGE_PAGE + 5;
  char *memory = etude_host_allocate(&etude_system_allocator, bytes);
  const uintptr_t first = (uintptr_t)memory;
  assert_true(wants_huge_pages(first));
  assert_true(wants_huge_pages(first + bytes - 1));
  etude_host_release(&etude_system_allocator, memory, bytes);
  if (__asan_address_is_poisoned) return; /* which holds on to what is freed */
  assert_false(wants_huge_pages(first));
  assert_false(wants_huge_pages(first + bytes - 1));
}

static void reports_the_lesser_of_memory_and_limit(void **state) {
  (void)state;
  struct sysinfo machine;
  assert_int_equal(sysinfo(&machine), 0);
  const uint64_t physical = (uint64_t)machine.totalram * machine.mem_unit;
  const uint64_t limit = (uint64_t)etude_cgroup_memory("");
  assert_int_equal(etude_host_memory_bytes(), limit < physical ? limit : physical);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(aligns_blocks_that_are_usable_to_the_end),
      cmocka_unit_test(takes_every_size_from_the_hosts_allocator),
      cmocka_unit_test(refuses_a_size_that_would_wrap),
      cmocka_unit_test(puts_a_large_block_on_huge_pages_until_it_is_released),
      cmocka_unit_test(reports_the_lesser_of_memory_and_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
