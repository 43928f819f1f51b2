#include "backend.h"
#include "base/cores_cgroup.h"

#include "support/cmocka.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char v2_mount[] = "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
                               "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

static int make_root(void **state) {
  char *root = strdup("cgroup-XXXXXX");
  *state = root;
  return root && mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk) {
  (void)about, (void)kind, (void)walk;
  return remove(path);
}

static int remove_root(void **state) {
  const int failed = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return failed;
}

static void put(const char *root, const char *name, const char *text) {
  char path[PATH_MAX];
  assert_in_range(snprintf(path, sizeof path, "%s/%s", root, name), 1, sizeof path - 1);
  for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  assert_true(fputs(text, file) >= 0);
  assert_int_equal(fclose(file), 0);
}

static void finds_no_limit_without_control_groups(void **state) {
  assert_int_equal(etude_cgroup_cores(*state), ETUDE_NO_LIMIT);
  assert_int_equal(etude_cgroup_memory(*state), ETUDE_NO_LIMIT);
}

static void rounds_a_v2_quota_up_to_whole_cores(void **state) {
  const char *root = *state;
  const struct {
    const char *text;
    int64_t cores;
  } cases[] = {
      {"200000 100000\n", 2},           {"200001 100000\n", 3},         {"1000 100000\n", 1},
      {"max 100000\n", ETUDE_NO_LIMIT}, {"200000 0\n", ETUDE_NO_LIMIT}, {"", ETUDE_NO_LIMIT},
  };
  put(root, "proc/self/cgroup", "0::/\n");
  put(root, "proc/self/mountinfo", v2_mount);
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
    put(root, "sys/fs/cgroup/cpu.max", cases[i].text);
    assert_int_equal(etude_cgroup_cores(root), cases[i].cores);
  }
}

static void takes_the_tightest_of_nested_v2_groups(void **state) {
  const char *root = *state;
  put(root, "proc/self/cgroup", "0::/pods/pod:1/job\n");
  put(root, "proc/self/mountinfo", v2_mount);
  put(root, "sys/fs/cgroup/pods/cpu.max", "300000 100000\n");
  put(root, "sys/fs/cgroup/pods/pod:1/cpu.max", "max 100000\n");
  put(root, "sys/fs/cgroup/pods/pod:1/job/cpu.max", "800000 100000\n");
  put(root, "sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
  put(root, "sys/fs/cgroup/pods/memory.max", "17179869184\n");
  put(root, "sys/fs/cgroup/pods/pod:1/memory.max", "max\n");
  put(root, "sys/fs/cgroup/pods/pod:1/job/memory.max", "8589934592\n");
  put(root, "sys/fs/memory.max", "1\n"); /* above the mount */
  assert_int_equal(etude_cgroup_cores(root), 3);
  assert_int_equal(etude_cgroup_memory(root), 8589934592);
}

static void follows_each_v1_controller_to_its_own_group(void **state) {
  const char *root = *state;
  put(root, "proc/self/cgroup", "5:cpuset:/pinned\n4:memory:/big\n3:cpuacct,cpu:/a/b\n0::/\n");
  put(root, "proc/self/mountinfo",
      "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
      "32 30 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "33 30 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "34 30 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  put(root, "sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_quota_us", "-1\n");
  put(root, "sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_period_us", "100000\n");
  assert_int_equal(etude_cgroup_cores(root), ETUDE_NO_LIMIT);

  put(root, "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us", "250000\n");
  put(root, "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us", "50000\n");
  put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  put(root, "sys/fs/cgroup/memory/big/memory.limit_in_bytes", "536870912\n");
  assert_int_equal(etude_cgroup_cores(root), 5);
  assert_int_equal(etude_cgroup_memory(root), 536870912);
}

static void reads_a_container_that_mounts_only_its_own_group(void **state) {
  const char *root = *state;
  put(root, "proc/self/cgroup", "4:memory:/docker/my box/job\n");
  put(root, "proc/self/mountinfo",
      "33 30 0:30 /docker/my /elsewhere ro - cgroup cgroup rw,memory\n"
      "34 30 0:30 /docker/my\\040box /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  put(root, "elsewhere/memory.limit_in_bytes", "1\n");
  put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  assert_int_equal(etude_cgroup_memory(root), 4096);
  put(root, "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "2048\n");
  assert_int_equal(etude_cgroup_memory(root), 2048);
}

static void skips_lines_that_it_cannot_read(void **state) {
  const char *root = *state;
  put(root, "proc/self/cgroup", "\nnonsense\n1:\n0::/");
  put(root, "proc/self/mountinfo",
      "\n - \n1 2 - cgroup2\n1 2 3 / - cgroup\n30 22 0:26 / /groups rw - cgroup2 none rw");
  put(root, "groups/cpu.max", "400000 100000");
  assert_int_equal(etude_cgroup_cores(root), 4);
}

/* The linker sends the back end's question through here, so that it reads a test's files. */
static const char *root_for_backend = "";
int64_t __real_etude_cgroup_cores(const char *root);
int64_t __wrap_etude_cgroup_cores(const char *root);

int64_t __wrap_etude_cgroup_cores(const char *root) {
  return __real_etude_cgroup_cores(*root ? root : root_for_backend);
}

static int default_threads(const char *root) {
  etude_error error = {0};
  etude_backend *cpu = NULL;
  root_for_backend = root;
  const etude_backend_options options = {.allocator = &etude_system_allocator, .error = &error};
  assert_int_equal(etude_cpu_open(&options, &cpu), ETUDE_OK);
  root_for_backend = "";
  const int threads = cpu->threads;
  cpu->functions->close(cpu);
  return threads;
}

static void row_34_a_quota_of_one_core_gives_one_thread(void **state) {
  const char *root = *state;
  if (default_threads(root) == 1) skip();

  put(root, "proc/self/cgroup", "0::/\n");
  put(root, "proc/self/mountinfo", v2_mount);
  put(root, "sys/fs/cgroup/cpu.max", "100000 100000\n");
  assert_int_equal(default_threads(root), 1);

  put(root, "proc/self/cgroup", "3:cpu,cpuacct:/\n");
  put(root, "proc/self/mountinfo", "33 30 0:29 / /v1 rw - cgroup cgroup rw,cpu,cpuacct\n");
  assert_true(default_threads(root) > 1);
  put(root, "v1/cpu.cfs_quota_us", "100000\n");
  put(root, "v1/cpu.cfs_period_us", "100000\n");
  assert_int_equal(default_threads(root), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(finds_no_limit_without_control_groups, make_root,
                                      remove_root),
      cmocka_unit_test_setup_teardown(rounds_a_v2_quota_up_to_whole_cores, make_root, remove_root),
      cmocka_unit_test_setup_teardown(takes_the_tightest_of_nested_v2_groups, make_root,
                                      remove_root),
      cmocka_unit_test_setup_teardown(follows_each_v1_controller_to_its_own_group, make_root,
                                      remove_root),
      cmocka_unit_test_setup_teardown(reads_a_container_that_mounts_only_its_own_group, make_root,
                                      remove_root),
      cmocka_unit_test_setup_teardown(row_34_a_quota_of_one_core_gives_one_thread, make_root,
                                      remove_root),
      cmocka_unit_test_setup_teardown(skips_lines_that_it_cannot_read, make_root, remove_root),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
