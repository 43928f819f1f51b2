/* Keeps oneDNN on the calling thread. It fixes a primitive's threads when making it, and asks again
 * when running it, so both happen between these calls. The setting is each thread's own. */
#ifndef ETUDE_CPU_ONEDNN_ONE_THREAD_H
#define ETUDE_CPU_ONEDNN_ONE_THREAD_H

#include <dnnl.h>

#if DNNL_CPU_THREADING_RUNTIME != DNNL_RUNTIME_OMP
#error "Etude needs oneDNN's OpenMP build; install that, or pass -DETUDE_WITH_ONEDNN=OFF to CMake"
#endif

/* From the OpenMP standard, since not every compiler is installed with omp.h. */
int omp_get_max_threads(void);
void omp_set_num_threads(int count);

/** Returns what to pass to restore_threads. */
static inline int limit_to_one_thread(void) {
  const int before = omp_get_max_threads();
  omp_set_num_threads(1);
  return before;
}

static inline void restore_threads(int before) {
  omp_set_num_threads(before);
}

#endif
