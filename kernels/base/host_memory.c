#include "base/host_memory.h"

#include "base/cores_cgroup.h"

#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

#if defined(__SANITIZE_ADDRESS__)
#define ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ADDRESS_SANITIZER
#endif
#endif

static size_t page_bytes(void) {
  return (size_t)sysconf(_SC_PAGESIZE);
}

size_t etude_host_memory_bytes(void) {
  const size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * page_bytes();
  const uint64_t limit = (uint64_t)etude_cgroup_memory("");
  return limit < physical ? (size_t)limit : physical;
}

/* malloc may keep a large block that is freed, whereas munmap gives it back to the system. */
static bool is_mapped(const etude_allocator *allocator, size_t bytes) {
#ifdef ADDRESS_SANITIZER
  const bool may_map = false; /* the sanitizer guards only what comes from malloc */
#else
  const bool may_map = true;
#endif
  return may_map && bytes >= HUGE_PAGE && allocator->allocate == etude_system_allocator.allocate;
}

/* Maps more than is needed, and trims both ends. */
static void *map_aligned(size_t bytes) {
  const size_t kept = etude_round_up(bytes, page_bytes());
  char *start =
      mmap(NULL, kept + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  const size_t before = etude_round_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
  if (before) (void)munmap(start, before);
  (void)munmap(start + before + kept, HUGE_PAGE - before);
  return start + before;
}

void *etude_host_allocate(const etude_allocator *allocator, size_t bytes) {
  if (bytes > PTRDIFF_MAX) return NULL;
  if (bytes < HUGE_PAGE) return etude_allocate_aligned(allocator, bytes, ALIGNMENT);
  void *memory = is_mapped(allocator, bytes) ? map_aligned(bytes)
                                             : etude_allocate_aligned(allocator, bytes, HUGE_PAGE);
  /* Only advice: where huge pages are switched off, small ones serve. */
  if (memory) (void)madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void etude_host_release(const etude_allocator *allocator, void *memory, size_t bytes) {
  if (memory && is_mapped(allocator, bytes))
    (void)munmap(memory, bytes);
  else
    etude_free(allocator, memory);
}
