/* Stacks to switch between, which the sanitizers are told about. */
#ifndef ETUDE_TESTS_GPU_EMULATOR_FIBERS_H
#define ETUDE_TESTS_GPU_EMULATOR_FIBERS_H

#include <stddef.h>

typedef struct fiber {
  void *jump[5];
  const void *stack;
  size_t stack_bytes;
  void *fake_stack, *identity; /* AddressSanitizer's and ThreadSanitizer's */
} fiber;

/** `body` begins at the first switch to the fiber, and never returns. */
void fiber_create(fiber *self, void (*body)(void));

/** Both order nothing, in ThreadSanitizer's eyes. */
void fiber_enter(fiber *self);
void fiber_leave(fiber *self);

/** What happened before a release is ordered before what follows a later acquire of that token. */
void fiber_release(void *token);
void fiber_acquire(void *token);

#endif
