/* Compiled without sanitizers. Their functions are NULL in a process that lacks them. */
#include "gpu/emulator/fibers.h"

#include "gpu/doubles/doubles.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10, WITHOUT_ORDER = 1 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
DOUBLES_WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack,
                                                 size_t bytes);
DOUBLES_WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **stack,
                                                  size_t *bytes);
DOUBLES_WEAK void *__tsan_get_current_fiber(void);
DOUBLES_WEAK void *__tsan_create_fiber(unsigned flags);
DOUBLES_WEAK void __tsan_switch_to_fiber(void *identity, unsigned flags);
DOUBLES_WEAK void __tsan_acquire(void *token);
DOUBLES_WEAK void __tsan_release(void *token);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static fiber host;
static fiber *newborn;
static void (*newborn_body)(void);

/* The built-in jumps save no signal mask, and so make no system call as swapcontext does. */
static __attribute__((noinline)) void jump_to(fiber *target) {
  __builtin_longjmp(target->jump, 1);
}

/* If GCC saw which registers the jump uses, it would let callers keep values in the others. */
static __attribute__((noinline)) void switch_stacks(fiber *from, fiber *to) {
  void (*volatile const unseen_jump)(fiber *) = jump_to;
  if (!__builtin_setjmp(from->jump)) unseen_jump(to);
}

static void depart(fiber *from, const fiber *to) {
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_bytes);
  if (__tsan_switch_to_fiber) __tsan_switch_to_fiber(to->identity, WITHOUT_ORDER);
}

static void arrive(const fiber *at, fiber *from) {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(at->fake_stack, &from->stack, &from->stack_bytes);
}

static void begin(void) {
  fiber *self = newborn;
  void (*body)(void) = newborn_body;
  switch_stacks(self, &host);
  arrive(self, &host);
  body();
}

static __attribute__((noinline)) void run_until_first_switch(const ucontext_t *start) {
  if (!__builtin_setjmp(host.jump)) setcontext(start);
}

void fiber_create(fiber *self, void (*body)(void)) {
  char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ucontext_t start;
  if (memory == MAP_FAILED || mprotect(memory, GUARD_BYTES, PROT_NONE) || getcontext(&start))
    doubles_abort("there is no memory for a thread's stack");
  *self = (fiber){.stack = memory + GUARD_BYTES, .stack_bytes = STACK_BYTES};
  if (__tsan_create_fiber) self->identity = __tsan_create_fiber(0);

  start.uc_stack = (stack_t){.ss_sp = memory + GUARD_BYTES, .ss_size = STACK_BYTES};
  makecontext(&start, begin, 0);
  newborn = self;
  newborn_body = body;
  run_until_first_switch(&start);
}

void fiber_enter(fiber *self) {
  if (__tsan_get_current_fiber) host.identity = __tsan_get_current_fiber();
  depart(&host, self);
  switch_stacks(&host, self);
  arrive(&host, self);
}

void fiber_leave(fiber *self) {
  depart(self, &host);
  switch_stacks(self, &host);
  arrive(self, &host);
}

void fiber_release(void *token) {
  if (__tsan_release) __tsan_release(token);
}

void fiber_acquire(void *token) {
  if (__tsan_acquire) __tsan_acquire(token);
}
