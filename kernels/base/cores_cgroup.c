#include "base/cores_cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/** Reads the limit that one group's own folder sets. */
typedef int64_t limit_reader(const char *folder);

/** A tree of groups: v1 has one for each controller, and v2 one for all, whose controller is "". */
typedef struct hierarchy {
  const char *file_system;
  const char *controller;
  limit_reader *read_limit;
} hierarchy;

static int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static bool join(char path[PATH_MAX], const char *a, const char *b, const char *c) {
  const int length = snprintf(path, PATH_MAX, "%s%s%s", a, b, c);
  return length >= 0 && length < PATH_MAX;
}

static FILE *open_in(const char *folder, const char *name) {
  char path[PATH_MAX];
  return join(path, folder, "/", name) ? fopen(path, "re") : NULL;
}

/* Takes a word of a file, counting from 0. "max", -1 and a missing file all mean no limit. */
static int64_t read_number(const char *folder, const char *name, int word) {
  FILE *file = open_in(folder, name);
  if (!file) return ETUDE_NO_LIMIT;
  char line[64];
  char *at = fgets(line, sizeof line, file);
  (void)fclose(file);
  int64_t number = 0;
  for (int i = 0; at && i <= word; i++) number = strtoll(at, &at, 10);
  return number > 0 ? number : ETUDE_NO_LIMIT;
}

static int64_t whole_cores(int64_t quota, int64_t period) {
  if (quota == ETUDE_NO_LIMIT || period == ETUDE_NO_LIMIT) return ETUDE_NO_LIMIT;
  return (quota - 1) / period + 1;
}

static int64_t cores_v1(const char *folder) {
  return whole_cores(read_number(folder, "cpu.cfs_quota_us", 0),
                     read_number(folder, "cpu.cfs_period_us", 0));
}

static int64_t cores_v2(const char *folder) {
  return whole_cores(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
}

static int64_t memory_v1(const char *folder) {
  return read_number(folder, "memory.limit_in_bytes", 0);
}

static int64_t memory_v2(const char *folder) {
  return read_number(folder, "memory.max", 0);
}

/* Cuts up the list, which has commas between its items. */
static bool lists(char *list, const char *item) {
  while (list)
    if (strcmp(strsep(&list, ",\n"), item) == 0) return true;
  return false;
}

/* Each line is "number:controllers:group". */
static bool find_group(const char *root, const hierarchy *tree, char group[PATH_MAX]) {
  FILE *file = open_in(root, "proc/self/cgroup");
  if (!file) return false;
  char line[PATH_MAX];
  bool found = false;
  while (!found && fgets(line, sizeof line, file)) {
    char *rest = line;
    (void)strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    found =
        rest && lists(controllers, tree->controller) && join(group, strsep(&rest, "\n"), "", "");
  }
  (void)fclose(file);
  return found;
}

/* The table of mounts writes a space or a backslash as a backslash and three octal digits. */
static char *unescape(char *path) {
  char *to = path;
  for (const char *from = path; *from; to++) {
    if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
      *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
      from += 4;
    } else {
      *to = *from++;
    }
  }
  *to = '\0';
  return path;
}

/* The line is "id parent device top-group mount-point ... - file-system source options". */
static bool parse_mount(char *line, const hierarchy *tree, const char **top, const char **point) {
  char *kind = strstr(line, " - ");
  if (!kind) return false;
  *kind = '\0';
  kind += strlen(" - ");
  if (strcmp(strsep(&kind, " "), tree->file_system) != 0) return false;
  (void)strsep(&kind, " ");
  if (*tree->controller && !lists(kind, tree->controller)) return false;

  for (int skipped = 0; skipped < 3; skipped++) (void)strsep(&line, " ");
  char *top_field = strsep(&line, " ");
  if (!line) return false;
  *top = unescape(top_field);
  *point = unescape(strsep(&line, " "));
  return true;
}

/* A container often mounts only its own part of the tree. Gives NULL if `group` is outside it. */
static const char *path_below(const char *top, const char *group) {
  const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
  if (strncmp(group, top, length) != 0) return NULL;
  return group[length] == '/' || group[length] == '\0' ? group + length : NULL;
}

static int64_t limit_along(const char *root, const char *point, const char *below,
                           limit_reader *read_limit) {
  char folder[PATH_MAX];
  if (!join(folder, root, point, below)) return ETUDE_NO_LIMIT;
  char *const nested = folder + strlen(root) + strlen(point);
  int64_t limit = read_limit(folder);
  for (char *slash = strrchr(nested, '/'); slash; slash = strrchr(nested, '/')) {
    *slash = '\0';
    limit = smaller(limit, read_limit(folder));
  }
  return limit;
}

static int64_t limit_in(const char *root, hierarchy tree) {
  char group[PATH_MAX];
  FILE *mounts = find_group(root, &tree, group) ? open_in(root, "proc/self/mountinfo") : NULL;
  if (!mounts) return ETUDE_NO_LIMIT;

  int64_t limit = ETUDE_NO_LIMIT;
  char *line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, mounts) > 0) {
    const char *top = NULL;
    const char *point = NULL;
    if (!parse_mount(line, &tree, &top, &point)) continue;
    const char *below = path_below(top, group);
    if (below) limit = smaller(limit, limit_along(root, point, below, tree.read_limit));
  }
  free(line);
  (void)fclose(mounts);
  return limit;
}

int64_t etude_cgroup_cores(const char *root) {
  return smaller(limit_in(root, (hierarchy){"cgroup", "cpu", cores_v1}),
                 limit_in(root, (hierarchy){"cgroup2", "", cores_v2}));
}

int64_t etude_cgroup_memory(const char *root) {
  return smaller(limit_in(root, (hierarchy){"cgroup", "memory", memory_v1}),
                 limit_in(root, (hierarchy){"cgroup2", "", memory_v2}));
}
