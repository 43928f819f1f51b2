#include "cpu/instruction_sets.h"

#include <stdio.h>
#include <string.h>

etude_stage_planner etude_avx512_plan, etude_avx2_plan, etude_baseline_plan, etude_wide_plan;

static bool has_baseline(void) {
  return true;
}

#ifdef ETUDE_HAS_AVX
/* The build also assumes F16C, which is older than AVX2 on every maker's processors. */
static bool has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
}
#endif

static const etude_instruction_set sets[] = {
#ifdef ETUDE_HAS_AVX
    {.name = "avx512", .plan = etude_avx512_plan, .is_supported = has_avx512},
    {.name = "avx2", .plan = etude_avx2_plan, .is_supported = has_avx2},
#endif
    {.name = "baseline", .plan = etude_baseline_plan, .is_supported = has_baseline},
#ifdef ETUDE_HAS_WIDE
    {.name = "wide", .plan = etude_wide_plan, .is_supported = has_avx2, .for_tests = true},
#endif
};

const char *etude_cpu_instruction_set(int index) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(sets); i++)
    if (!sets[i].for_tests && sets[i].is_supported() && index-- == 0) return sets[i].name;
  return NULL;
}

static etude_status refuse(etude_error *error, const char *name, bool is_known) {
  char choices[64] = "";
  for (int i = 0; etude_cpu_instruction_set(i); i++) {
    const size_t used = strlen(choices);
    (void)snprintf(choices + used, sizeof choices - used, "%s%s", i ? ", " : "",
                   etude_cpu_instruction_set(i));
  }
  if (is_known)
    return etude_fail(error, ETUDE_ERR_DEVICE,
                      "this processor lacks the instruction set '%s'; it can use %s", name,
                      choices);
  return etude_fail(error, ETUDE_ERR_ARGUMENT,
                    "unknown instruction set '%s'; this processor can use %s", name, choices);
}

etude_status etude_choose_instruction_set(etude_error *error, const char *name,
                                          const etude_instruction_set **out) {
  if (!name) name = etude_cpu_instruction_set(0);
  for (size_t i = 0; i < ETUDE_COUNT_OF(sets); i++) {
    if (strcmp(sets[i].name, name) != 0) continue;
    if (!sets[i].is_supported()) return refuse(error, name, true);
    *out = &sets[i];
    return ETUDE_OK;
  }
  return refuse(error, name, false);
}
