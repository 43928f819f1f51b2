/* oneDNN's primitives, made for one thread and shared by all stages that pose the same problem. */
#ifndef ETUDE_CPU_ONEDNN_PRIMITIVE_H
#define ETUDE_CPU_ONEDNN_PRIMITIVE_H

#include "cpu/vector/products/sizes.h"

#include <dnnl.h>
#include <stdatomic.h>

enum { LIBRARY_MULTIPLIES_PER_NANOSECOND = 40 };

/** Compared as bytes, so it has no padding, and what does not apply is 0. */
typedef struct etude_problem {
  int64_t kernel, dtype, biased;
  conv_sizes conv;
  matmul_sizes matmul; /* one matrix */
  int64_t y_row;       /* the matmul's stride */
} etude_problem;

typedef struct etude_primitive {
  etude_problem problem;
  dnnl_engine_t engine;
  dnnl_primitive_t compute;           /* NULL if oneDNN has no fast kernel */
  dnnl_primitive_t repack;            /* between a convolution's weights and their packed form */
  size_t packed_bytes, scratch_bytes; /* multiples of 64 */

  /* The cache's. */
  struct etude_primitive *next;
  int64_t users;
} etude_primitive;

/** Operands in the forward direction's terms. A convolution's weights are packed. A weight gradient
 *  and its bias are float32, whatever the problem's type. */
typedef struct etude_primitive_operands {
  const void *x, *weights, *bias, *y;
} etude_primitive_operands;

/** Sets *out to NULL if oneDNN has no fast kernel. Otherwise the caller must release it. */
etude_status etude_primitive_acquire(etude_cpu *cpu, const etude_problem *problem,
                                     etude_primitive **out);

/** Accepts NULL. */
void etude_primitive_release(etude_primitive *primitive);

/** Fills in a primitive whose problem and engine are set. On failure it must still be destroyed. */
dnnl_status_t etude_primitive_build(etude_primitive *primitive);
void etude_primitive_destroy(etude_primitive *primitive);

/* These two are safe on any thread, and return false if oneDNN failed. */
bool etude_primitive_run(const etude_primitive *primitive, etude_primitive_operands operands,
                         void *scratch);
/** Packs weights, or unpacks a weight gradient. */
bool etude_primitive_repack(const etude_primitive *primitive, void *to, const void *from,
                            void *scratch);

/** Explains that one of those failed. */
etude_status etude_primitive_failure(etude_cpu *cpu);

/** One launch's work for the threads. */
typedef struct etude_primitive_job {
  const etude_stage_call *call;
  atomic_bool failed;
} etude_primitive_job;

#endif
