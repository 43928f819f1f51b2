#include "base/cores_cgroup.h"
#include "base/random.h"
#include "base/threads.h"

#include <sched.h>
#include <unistd.h>

/* The kernel refuses a mask with fewer bits than the machine could have cores. */
enum { MOST_CORES = 8192 };

static int64_t allowed_cores(void) {
  cpu_set_t mask[MOST_CORES / CPU_SETSIZE];
  if (sched_getaffinity(0, sizeof mask, mask) == 0) return CPU_COUNT_S(sizeof mask, mask);
  return sysconf(_SC_NPROCESSORS_ONLN);
}

int etude_usable_cores(void) {
  const int64_t allowed = allowed_cores();
  const int64_t quota = etude_cgroup_cores("");
  const int64_t cores = quota < allowed ? quota : allowed;
  if (cores < 1) return 1;
  return cores < ETUDE_MAX_THREADS ? (int)cores : ETUDE_MAX_THREADS;
}

uint64_t etude_affinity_hash(void) {
  cpu_set_t mask[MOST_CORES / CPU_SETSIZE];
  uint64_t hash = 0;
  if (sched_getaffinity(0, sizeof mask, mask) != 0) return hash;
  for (size_t core = 0; core < MOST_CORES; core++)
    if (CPU_ISSET_S(core, sizeof mask, mask)) hash = etude_hash(hash, core + 1);
  return hash;
}
