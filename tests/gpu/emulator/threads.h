/* Runs a kernel's threads on the host. Blocks go one at a time, and the threads of a block are
 * fibers, which yield at barriers and shuffles.
 *
 * To ThreadSanitizer each fiber is a thread, ordered against the others by barriers alone. It does
 * not see a race between blocks, which only their changing order may show. */
#ifndef ETUDE_TESTS_GPU_EMULATOR_THREADS_H
#define ETUDE_TESTS_GPU_EMULATOR_THREADS_H

#include <stddef.h>
#include <stdint.h>

enum { EMULATOR_MAX_THREADS = 1024, EMULATOR_MAX_PARAMETER_BYTES = 4096 };

/** Stands for a kernel's address. */
typedef struct emulator_kernel {
  void (*run)(const void *parameters);
  void (*clear_padding)(void *parameters);
  const char *(*name)(void);
  size_t parameter_bytes;
} emulator_kernel;

/** Our grids have one dimension. */
typedef struct emulator_index {
  unsigned x;
} emulator_index;

typedef struct emulator_position {
  emulator_index thread, block, block_size;
} emulator_position;

extern emulator_position emulator_place;

/** Aborts, as the functions below do, where a GPU would hang or be undefined. */
void emulator_run(const emulator_kernel *kernel, const void *parameters, unsigned blocks,
                  unsigned block_size);

void emulator_barrier(const char *file, int line);

/** Gives the bits of the lane whose number differs from the caller's by `distance`, as in xor. */
uint64_t emulator_exchange(unsigned mask, uint64_t bits, int distance);

#endif
