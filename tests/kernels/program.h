/* Short programs of tasks over seeded data, run on a back end much as the engine would. */
#ifndef ETUDE_TESTS_KERNELS_PROGRAM_H
#define ETUDE_TESTS_KERNELS_PROGRAM_H

#include "backend.h"

enum { MOST_TASKS = 32, MOST_BUFFERS = 96 };

typedef struct program {
  int task_count, buffer_count;
  etude_task tasks[MOST_TASKS];
  etude_scalar scalars[MOST_TASKS][ETUDE_MAX_SCALARS];
  etude_layout layouts[MOST_BUFFERS]; /* dense */
  void *initial[MOST_BUFFERS];
} program;

typedef struct outcome {
  void *data[MOST_BUFFERS]; /* NULL for a buffer that was transient */
  etude_fault fault;
} outcome;

#define LIST_OF(type, ...) (int)ETUDE_COUNT_OF(((type[]){__VA_ARGS__})), ((type[]){__VA_ARGS__})
#define OPERANDS(...) LIST_OF(etude_operand, __VA_ARGS__)
#define NO_OPERANDS 0, NULL
#define ROW_MAJOR(dtype, ...) etude_row_major(dtype, LIST_OF(int64_t, __VA_ARGS__))
#define FLOATS(...) ROW_MAJOR(ETUDE_FLOAT32, __VA_ARGS__)
#define IMAGE(...) etude_channels_last(ETUDE_FLOAT32, LIST_OF(int64_t, __VA_ARGS__))

extern const etude_operand absent;

program *new_program(void);
void free_program(program *self);

size_t bytes_of(const etude_layout *layout);
etude_layout typed(etude_layout layout, etude_dtype dtype);
/** The host's memory, to be freed. */
void *rubbish(size_t bytes, size_t alignment);

/** A new buffer of values from `low` up to `high`. */
etude_operand uniform(program *self, etude_layout layout, double low, double high);
/** A new buffer for a task to write. */
etude_operand blank(program *self, etude_layout layout);
etude_operand viewed(etude_operand operand, etude_layout layout);
etude_operand broadcast(etude_operand operand, const etude_layout *like);
etude_operand transposed(etude_operand matrix);

/** Returns the new task's scalars. A task's site is its position. */
etude_scalar *add_task(program *self, etude_kernel kernel, etude_attributes attributes, int inputs,
                       const etude_operand *in, int outputs, const etude_operand *out);
/** These two return the output. */
etude_operand add_map(program *self, etude_map_function function, etude_layout y, int inputs,
                      const etude_operand *in);
etude_operand add_reduce(program *self, etude_reduction kind, etude_layout y, etude_operand x);

/** Each instruction set that runs here, the one for tests included; NULL after the last. */
const char *testable_instruction_set(int index);
etude_backend *open_cpu(const char *instruction_set, int threads);
/** Stays open, since that takes long. */
etude_backend *shared_gpu(void);

/** With `fuses`, whatever a group reads of its own outputs is transient unless needed later. */
outcome run_program(const program *self, etude_backend *backend, bool fuses);
void free_outcome(outcome *result);
int groups_on(const program *self, etude_backend *backend);

/** Holds every instruction set to the reference, on 1 to 3 threads, and groups to their tasks'
 *  bits. If ETUDE_DEVICE is "gpu", it holds that instead. Returns the CPU's number of groups. */
int check_program(const program *self, double tolerance);
int check_and_free(program *self, double tolerance);

#endif
