#include "gpu/doubles/memory.h"

#include "gpu/doubles/streams.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { NOT_A_NUMBER = 0xFF, ALIGNMENT = 256, GAP_BYTES = 256, PAGE_BYTES = 2 << 20 };
enum { MOST_BLOCKS = 1 << 17, MOST_FILLED_BYTES = 4 << 20 };

static const size_t REGION_BYTES = (size_t)128 << 30;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
DOUBLES_WEAK void __asan_poison_memory_region(const void *address, size_t bytes);
DOUBLES_WEAK void __asan_unpoison_memory_region(const void *address, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct block {
  char *address;
  size_t bytes;
} block;

/** In the order of their addresses. */
typedef struct blocks {
  block items[MOST_BLOCKS];
  size_t count, bytes;
} blocks;

static blocks device, pinned;
static char *end_of_poison;

/* All device memory is cut from one region, so that one call can lock it. */
static char *region;
static size_t reach;
static bool is_unlocked;

static size_t round_up(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

static size_t count_up_to(const blocks *list, const void *address) {
  size_t count = 0;
  for (size_t end = list->count; count < end;) {
    const size_t middle = (count + end) / 2;
    if ((uintptr_t)list->items[middle].address <= (uintptr_t)address)
      count = middle + 1;
    else
      end = middle;
  }
  return count;
}

static bool holds(const blocks *list, const void *address, size_t bytes) {
  const size_t count = count_up_to(list, address);
  if (count == 0) return false;
  const block *found = &list->items[count - 1];
  return (uintptr_t)address + bytes <= (uintptr_t)found->address + found->bytes;
}

static void add(blocks *list, block added) {
  if (list->count == MOST_BLOCKS) doubles_abort("there are too many allocations");
  const size_t place = count_up_to(list, added.address);
  memmove(&list->items[place + 1], &list->items[place], (list->count++ - place) * sizeof added);
  list->items[place] = added;
  list->bytes += added.bytes;
  doubles_counts.allocations++;
  doubles_counts.objects++;
}

static block take_out(blocks *list, const void *address) {
  const size_t after = count_up_to(list, address);
  if (after == 0 || list->items[after - 1].address != address)
    doubles_abort("%p is freed, but was not allocated", address);
  const block found = list->items[after - 1];
  memmove(&list->items[after - 1], &list->items[after], (list->count-- - after) * sizeof found);
  list->bytes -= found.bytes;
  doubles_counts.objects--;
  return found;
}

void doubles_expect_device(const void *address, size_t bytes, size_t alignment, const char *what) {
  if (!holds(&device, address, bytes))
    doubles_abort("%s, of %zu bytes, does not lie within a device allocation", what, bytes);
  if ((uintptr_t)address % alignment)
    doubles_abort("%s is not aligned to %zu bytes", what, alignment);
}

void doubles_expect_pinned(const void *address, size_t bytes) {
  if (!holds(&pinned, address, bytes))
    doubles_abort("a copy of %zu bytes would make the host wait, as they are not pinned", bytes);
}

/* Of a large block only the start, since most of a workspace is never touched. */
void doubles_scribble(void *address, size_t bytes) {
  if (!doubles_settings.dry && bytes)
    memset(address, NOT_A_NUMBER, bytes < MOST_FILLED_BYTES ? bytes : MOST_FILLED_BYTES);
}

static void set_unlocked(bool unlocked) {
  if (unlocked != is_unlocked && reach &&
      mprotect(region, reach, unlocked ? PROT_READ | PROT_WRITE : PROT_NONE))
    doubles_abort("the device's memory cannot be locked or unlocked");
  is_unlocked = unlocked;
}

void doubles_unlock_memory(void) {
  set_unlocked(true);
}

void doubles_lock_memory(void) {
  set_unlocked(false);
}

/* Huge pages make the locking quick. */
static void reserve_region(void) {
  char *mapped = mmap(NULL, REGION_BYTES + PAGE_BYTES, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) doubles_abort("there are no addresses for the device's memory");
  region = mapped + (round_up((uintptr_t)mapped, PAGE_BYTES) - (uintptr_t)mapped);
  (void)madvise(region, REGION_BYTES, MADV_HUGEPAGE);
}

static char *first_fit(size_t bytes) {
  if (!region) reserve_region();
  char *start = region + GAP_BYTES;
  for (size_t i = 0; i < device.count && start + bytes + GAP_BYTES > device.items[i].address; i++)
    start = device.items[i].address + round_up(device.items[i].bytes, ALIGNMENT) + GAP_BYTES;
  const size_t end = round_up((size_t)(start - region) + bytes + GAP_BYTES, PAGE_BYTES);
  if (end > REGION_BYTES) return NULL;
  if (end > reach) reach = end;
  return start;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  *total = (size_t)doubles_settings.mebibytes << 20;
  *free = *total > device.bytes ? *total - device.bytes : 0;
  return cudaSuccess;
}

/* A dry run's blocks are too large to poison, but may lie where others have been. */
static void fence_in(char *address, size_t size) {
  if (doubles_settings.dry) {
    if (end_of_poison && address < end_of_poison)
      __asan_unpoison_memory_region(address, (size_t)(end_of_poison - address));
    return;
  }
  char *end = address + size + GAP_BYTES;
  if (!end_of_poison || end > end_of_poison) end_of_poison = end;
  __asan_poison_memory_region(address - GAP_BYTES, GAP_BYTES + size + GAP_BYTES);
  const size_t lacking = (size_t)doubles_settings.short_by;
  __asan_unpoison_memory_region(address, size > lacking ? size - lacking : 0);
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  if (doubles_spoil_capture()) return doubles_error(cudaErrorStreamCaptureUnsupported);
  const bool fits = device.bytes + size <= (size_t)doubles_settings.mebibytes << 20;
  char *address = fits ? first_fit(size) : NULL;
  if (!address) return doubles_error(cudaErrorMemoryAllocation);
  add(&device, (block){address, size});

  if (__asan_poison_memory_region) fence_in(address, size);
  doubles_unlock_memory();
  doubles_scribble(address, size);
  doubles_lock_memory();
  *devPtr = address;
  return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr) {
  if (doubles_spoil_capture()) return doubles_error(cudaErrorStreamCaptureUnsupported);
  doubles_finish_all_streams();
  const block freed = take_out(&device, devPtr);
  if (end_of_poison && freed.address + freed.bytes <= end_of_poison && !doubles_settings.dry)
    __asan_poison_memory_region(freed.address, freed.bytes);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  if (flags & ~(unsigned)cudaHostAllocMapped) doubles_abort("cudaHostAlloc has unknown flags");
  if (posix_memalign(pHost, ALIGNMENT, size)) return doubles_error(cudaErrorMemoryAllocation);
  doubles_scribble(*pHost, size);
  add(&pinned, (block){*pHost, size});
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned flags) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  if (flags || !holds(&pinned, pHost, 1)) return doubles_error(cudaErrorInvalidValue);
  *pDevice = pHost;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr) {
  doubles_finish_all_streams();
  free(take_out(&pinned, ptr).address);
  return cudaSuccess;
}
