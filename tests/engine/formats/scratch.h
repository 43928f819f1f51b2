/* A folder of its own for each test, and checks of messages. */
#ifndef ETUDE_TESTS_SCRATCH_H
#define ETUDE_TESTS_SCRATCH_H

#include "support/cmocka.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define assert_mentions(text, part)                                                                \
  do {                                                                                             \
    if (!strstr((text), (part))) fail_msg("'%s' is not in: %s", (part), (text));                   \
  } while (0)

/** The test's state is the path of the folder. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

typedef struct scratch_path {
  char text[512];
} scratch_path;

static inline scratch_path path_in(const char *folder, const char *name) {
  scratch_path path;
  assert_true(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < (int)sizeof path.text);
  return path;
}

static inline int make_scratch(void **state) {
  char *folder = strdup("/tmp/etude-test-XXXXXX");
  *state = folder;
  return folder && mkdtemp(folder) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *facts, int kind,
                               struct FTW *walk) {
  (void)facts;
  (void)kind;
  (void)walk;
  return remove(path);
}

static inline int remove_scratch(void **state) {
  const int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return result;
}

static inline scratch_path write_file(const char *folder, const char *name, const void *data,
                                      size_t bytes) {
  const scratch_path path = path_in(folder, name);
  FILE *file = fopen(path.text, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(data, 1, bytes, file), bytes);
  assert_int_equal(fclose(file), 0);
  return path;
}

#endif
