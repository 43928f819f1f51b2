/* Stand-ins for the CUDA runtime, for NCCL, and for the parts of cuBLASLt and cuDNN that need a
 * GPU. The libraries' descriptors, and cuDNN's heuristics, are the real ones.
 *
 * They are stricter than a GPU: they abort at what it would leave undefined or would silently wait
 * for. They prove our logic, and not NVIDIA's: contracts.cu holds both to the same claims.
 * One thread may use them at a time. */
#ifndef ETUDE_TESTS_GPU_DOUBLES_DOUBLES_H
#define ETUDE_TESTS_GPU_DOUBLES_DOUBLES_H

#include <cuda_runtime_api.h>

#include <stdbool.h>
#include <stdint.h>

#define DOUBLES_WEAK __attribute__((weak, visibility("default")))

enum { DOUBLES_WORD_BYTES = 64 };

/** Set by words such as "dry=1 fail=cudaMalloc", at first from the variable ETUDE_DOUBLES. */
typedef struct doubles_options {
  /* Queued work runs only when the host waits for it, unless one of these is set. */
  long copies_first; /* a copy to the device runs as soon as its stream allows */
  long eager;        /* everything runs at once */
  long dry;          /* kernels and libraries are checked and counted, but do not run */

  /* The machine. */
  long driver, cards, architecture, mebibytes;
  long refuses_bias; /* as cuBLASLt may, for some types and alignments */
  long lacks_nccl;

  /* This rank falls silent at its nth meeting with the others, of which joining is the first. */
  long silent_from;
  long reports_silence; /* as an asynchronous error */

  /* The call of this function, or of "any", fails once, after so many that succeed. */
  char fail[DOUBLES_WORD_BYTES];
  long fail_after;

  /* Planted faults: each makes the shipped code act as if it had been written wrongly. */
  long short_by;                            /* bytes that each allocation lacks */
  char without_barrier[DOUBLES_WORD_BYTES]; /* such as "rows.cuh:72" */
  char without[DOUBLES_WORD_BYTES];         /* a wait that does nothing */
  long leading_error;                       /* added to each matrix's leading dimension */
} doubles_options;

#define DOUBLES_COUNTS(X)                                                                          \
  X(launches) /* of kernels and libraries by the host, outside any graph */                        \
  X(graph_launches)                                                                                \
  X(graph_nodes) /* that those ran */                                                              \
  X(node_updates)                                                                                  \
  X(captures)                                                                                      \
  X(host_waits) /* those within cudaFree too */                                                    \
  X(bytes_to_device)                                                                               \
  X(bytes_to_host)                                                                                 \
  X(bytes_within)                                                                                  \
  X(allocations)                                                                                   \
  X(conv_plans)                                                                                    \
  X(tensor_core_plans)                                                                             \
  X(collectives)                                                                                   \
  X(aborts)   /* of communicators */                                                               \
  X(failures) /* that were asked for */                                                            \
  X(objects)  /* that live: memory, streams, events, graphs, handles, descriptors and so on */

typedef struct doubles_totals {
#define FIELD(name) int64_t name;
  DOUBLES_COUNTS(FIELD)
#undef FIELD
} doubles_totals;

extern doubles_options doubles_settings;
extern doubles_totals doubles_counts;

/** What the words leave out goes back to its default. */
void doubles_configure(const char *words);

__attribute__((noreturn, format(printf, 1, 2))) void doubles_abort(const char *format, ...);

/** The current device's number. */
int doubles_card(void);
/** Makes the first card current, as a new thread finds it. */
void doubles_change_thread(void);

/** Zeroed, and never NULL. */
void *doubles_allocate(size_t bytes);

/** Whether this call is the one that is to fail. */
bool doubles_fails(const char *function);

/** Keeps the result for cudaGetLastError, and returns it. */
cudaError_t doubles_error(cudaError_t result);

#define DOUBLES_MAY_FAIL(result)                                                                   \
  if (doubles_fails(__func__)) return doubles_error(result)

#endif
