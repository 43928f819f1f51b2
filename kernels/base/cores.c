#include "base/cores_cgroup.h"
#include "base/threads.h"

#include <sched.h>
#include <unistd.h>

static int64_t allowed_cores(void) {
  /* The kernel refuses a mask with fewer bits than the machine could have cores. */
  cpu_set_t mask[8192 / CPU_SETSIZE];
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
