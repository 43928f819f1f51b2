#include "gpu/emulator/threads.h"

#include "gpu/doubles/doubles.h"
#include "gpu/emulator/fibers.h"

#include <stdio.h>
#include <string.h>

enum { WARP = 32, SITE_BYTES = 256 };

typedef struct thread {
  fiber fiber;
  unsigned mask; /* of the shuffle that it waits in */
  int distance;
  uint64_t given, received;
} thread;

emulator_position emulator_place;

static thread threads[EMULATOR_MAX_THREADS];

static struct {
  const emulator_kernel *kernel;
  const void *parameters;
  uint64_t launches;

  /* A stack, so that a warp goes as far as it can before the next begins. */
  unsigned ready[EMULATOR_MAX_THREADS], ready_count;
  unsigned finished;
  unsigned shuffling[EMULATOR_MAX_THREADS / WARP];
  unsigned at_barrier, barriers_passed;
  int barrier_line;

  /* Barriers take turns, or a thread that leaves one late would see into the next. */
  uint64_t start_token, end_token, barrier_tokens[2];
} running;

/* Forwards, backwards and scattered by turns, since each order hides some missing barrier. */
static unsigned in_order(unsigned turn, unsigned count) {
  static const uint64_t PRIME = 2654435761U;
  if (running.launches % 3 == 0) return turn;
  if (running.launches % 3 == 1) return count - 1 - turn;
  return (unsigned)((turn * PRIME + running.launches) % count);
}

static void make_all_ready(void) {
  const unsigned count = emulator_place.block_size.x;
  for (unsigned turn = 0; turn < count; turn++)
    running.ready[count - 1 - turn] = in_order(turn, count);
  running.ready_count = count;
}

static void be_a_thread(void) {
  fiber *self = &threads[emulator_place.thread.x].fiber;
  for (;;) {
    fiber_acquire(&running.start_token);
    running.kernel->run(running.parameters);
    fiber_release(&running.end_token);
    running.finished++;
    fiber_leave(self);
  }
}

static void run_block(void) {
  const unsigned count = emulator_place.block_size.x;
  running.finished = 0;
  make_all_ready();
  fiber_release(&running.start_token);
  while (running.ready_count) {
    emulator_place.thread.x = running.ready[--running.ready_count];
    fiber_enter(&threads[emulator_place.thread.x].fiber);
  }
  if (running.finished < count)
    doubles_abort("%u of %u threads wait for others that never come, in %s",
                  count - running.finished, count, running.kernel->name());
  fiber_acquire(&running.end_token);
}

void emulator_run(const emulator_kernel *kernel, const void *parameters, unsigned blocks,
                  unsigned block_size) {
  for (unsigned i = 0; i < block_size; i++)
    if (!threads[i].fiber.stack) fiber_create(&threads[i].fiber, be_a_thread);
  running.kernel = kernel;
  running.parameters = parameters;
  running.launches++;
  emulator_place.block_size.x = block_size;
  for (unsigned turn = 0; turn < blocks; turn++) {
    emulator_place.block.x = in_order(turn, blocks);
    run_block();
  }
}

static bool is_left_out(const char *file, int line) {
  if (!*doubles_settings.without_barrier) return false;
  char site[SITE_BYTES];
  (void)snprintf(site, sizeof site, "%s:%d", strrchr(file, '/') + 1, line);
  return strcmp(site, doubles_settings.without_barrier) == 0;
}

void emulator_barrier(const char *file, int line) {
  if (is_left_out(file, line)) return;
  if (running.at_barrier && line != running.barrier_line)
    doubles_abort("threads wait at different barriers, of which one is at %s:%d", file, line);
  running.barrier_line = line;

  void *token = &running.barrier_tokens[running.barriers_passed % 2];
  fiber_release(token);
  if (++running.at_barrier == emulator_place.block_size.x) {
    running.at_barrier = 0;
    running.barriers_passed++;
    make_all_ready();
  }
  fiber_leave(&threads[emulator_place.thread.x].fiber);
  fiber_acquire(token);
}

static void finish_exchange(unsigned first_thread, unsigned mask) {
  thread *warp = &threads[first_thread];
  for (unsigned left = mask; left; left &= left - 1) {
    const int lane = __builtin_ctz(left);
    const int partner = lane ^ warp[lane].distance;
    if (warp[lane].mask != mask || partner >= WARP || !(mask >> partner & 1))
      doubles_abort("the lanes of a shuffle disagree on its mask, in %s", running.kernel->name());
    warp[lane].received = warp[partner].given;
    running.ready[running.ready_count++] = first_thread + (unsigned)lane;
  }
}

uint64_t emulator_exchange(unsigned mask, uint64_t bits, int distance) {
  const unsigned number = emulator_place.thread.x;
  const unsigned lane = number % WARP;
  if (!(mask >> lane & 1))
    doubles_abort("a lane is not in its own shuffle's mask, in %s", running.kernel->name());
  thread *self = &threads[number];
  self->mask = mask;
  self->distance = distance;
  self->given = bits;

  unsigned *shuffling = &running.shuffling[number / WARP];
  *shuffling |= 1U << lane;
  if ((*shuffling & mask) == mask) {
    *shuffling &= ~mask;
    finish_exchange(number - lane, mask);
  }
  fiber_leave(&self->fiber);
  return self->received;
}
