/* The first that the heuristics offer and that keeps our promises. Timing the candidates would
 * make runs differ. */
#include "cuda/host/cudnn_engines.h"

enum { MOST_CANDIDATES = 128, MOST_NOTES = 32 };

static unsigned notes_of(etude_cudnn_set *set, etude_cudnn_descriptor engine,
                         cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) {
  int notes[MOST_NOTES] = {0};
  const int64_t count = etude_cudnn_get(set, engine, name, type, MOST_NOTES, notes);
  unsigned bits = 0;
  for (int i = 0; i < count && i < MOST_NOTES; i++)
    if (notes[i] < MOST_NOTES) bits |= 1U << notes[i];
  return bits;
}

static bool is_acceptable(etude_cudnn_set *set, etude_cudnn_descriptor candidate,
                          const etude_cudnn_wishes *wishes) {
  unsigned refused = 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                     1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                     1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
  if (wishes->is_strict_float32) refused |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;

  etude_cudnn_descriptor engine = etude_cudnn_new(set, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  etude_cudnn_get(set, candidate, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                  (void *)&engine);
  const unsigned numerical =
      notes_of(set, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  const unsigned behaviour =
      notes_of(set, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
  return !(numerical & refused) && !(behaviour & 1U << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

/* A candidate may turn out not to support the graph, which is no failure. */
static etude_cudnn_descriptor plan_with(etude_cudnn_set *set, etude_cudnn_descriptor candidate,
                                        const etude_cudnn_wishes *wishes,
                                        int64_t *workspace_bytes) {
  if (!is_acceptable(set, candidate, wishes)) return NULL;
  etude_cudnn_descriptor plan = etude_cudnn_new(set, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  etude_cudnn_put(set, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                  (const void *)&wishes->handle);
  etude_cudnn_link(set, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, candidate);
  if (set->status || cudnnBackendFinalize(plan) != CUDNN_STATUS_SUCCESS) return NULL;
  etude_cudnn_get(set, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                  workspace_bytes);
  return !set->status && *workspace_bytes <= wishes->workspace_bytes ? plan : NULL;
}

static int64_t list_candidates(etude_cudnn_set *set, etude_cudnn_descriptor graph,
                               cudnnBackendHeurMode_t mode, etude_cudnn_descriptor *candidates) {
  etude_cudnn_descriptor heuristic = etude_cudnn_new(set, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  etude_cudnn_link(set, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  etude_cudnn_put(set, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
  if (set->status || cudnnBackendFinalize(heuristic) != CUDNN_STATUS_SUCCESS) return 0;

  int64_t room = etude_cudnn_get(set, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);
  if (room > MOST_CANDIDATES) room = MOST_CANDIDATES;
  if (room == 0) return 0;
  for (int64_t i = 0; i < room; i++)
    candidates[i] = etude_cudnn_new(set, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  const int64_t count = etude_cudnn_get(set, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                        CUDNN_TYPE_BACKEND_DESCRIPTOR, room, (void *)candidates);
  return count < room ? count : room;
}

static etude_cudnn_descriptor first_plan(etude_cudnn_set *set, etude_cudnn_descriptor graph,
                                         const etude_cudnn_wishes *wishes,
                                         int64_t *workspace_bytes) {
  static const cudnnBackendHeurMode_t MODES[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
  for (size_t mode = 0; mode < ETUDE_COUNT_OF(MODES); mode++) {
    const size_t before_mode = set->made.count;
    etude_cudnn_descriptor candidates[MOST_CANDIDATES];
    const int64_t count = list_candidates(set, graph, MODES[mode], candidates);
    for (int64_t i = 0; i < count; i++) {
      const size_t before_candidate = set->made.count;
      etude_cudnn_descriptor plan = plan_with(set, candidates[i], wishes, workspace_bytes);
      if (plan) return plan;
      etude_cudnn_destroy(set, before_candidate);
    }
    etude_cudnn_destroy(set, before_mode);
  }
  return NULL;
}

etude_cudnn_descriptor etude_cudnn_choose_engine(etude_cudnn_set *set, etude_cudnn_descriptor graph,
                                                 etude_cudnn_wishes wishes,
                                                 int64_t *workspace_bytes) {
  etude_cudnn_descriptor plan = first_plan(set, graph, &wishes, workspace_bytes);
  wishes.workspace_bytes = INT64_MAX;
  return plan ? plan : first_plan(set, graph, &wishes, workspace_bytes);
}
