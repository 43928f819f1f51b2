/* A container's limits: the tightest of this process's control group (v1 or v2) and its ancestors.
 * `root` is the folder that holds proc/ and sys/, so "" for the real ones. */
#ifndef ETUDE_BASE_CORES_CGROUP_H
#define ETUDE_BASE_CORES_CGROUP_H

#include <stdint.h>

#define ETUDE_NO_LIMIT INT64_MAX

/** The processor quota, rounded up to whole cores; or ETUDE_NO_LIMIT. */
int64_t etude_cgroup_cores(const char *root);

/** The limit in bytes. With none, ETUDE_NO_LIMIT or (from v1) a number near it. */
int64_t etude_cgroup_memory(const char *root);

#endif
