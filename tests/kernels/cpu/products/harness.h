/* Holds the `cpu` back end's products to the reference, on each instruction set and on 1 and 3
 * threads. Both compute on the host, so operands are heap blocks whose ends sanitizers watch. */
#ifndef ETUDE_TESTS_PRODUCTS_HARNESS_H
#define ETUDE_TESTS_PRODUCTS_HARNESS_H

#include "backend.h"
#include "support/cmocka.h"

/** Set up and tear down a cmocka group, whose state the checks take. */
int open_backends(void **state);
int close_backends(void **state);

/** Draws from `low` to `high`, inclusive, and moves the seed on. */
int64_t draw(uint64_t *seed, int64_t low, int64_t high);

/** Runs a task on small whole numbers, whose sums are exact in any order, and expects the
 *  reference's values. `name` is printed on failure. */
void check_against_reference(void **state, const etude_task *task, const char *name);

/** For a kernel that rounds even whole numbers. On random ones, expects no error above `tolerance`
 *  times the root mean square of the reference's values. */
void check_near_reference(void **state, const etude_task *task, const char *name, double tolerance);

/** Expects the same bits from 1, 2, 3 and 8 threads in deterministic mode. */
void check_deterministic_bits(void **state, const etude_task *task, const char *name);

/** Expects a copy into the task's first input to fuse with it, and the group to give the same bits
 *  as the task alone, on numbers whose sums do depend on their order. */
void check_fused_bits(void **state, const etude_task *task, const char *name);

/** Refuses each allocation of `prepare` in turn, and expects an explained failure and no leak. */
void check_memory_failures(const etude_task *task);

#endif
