/* Capture and replay. A graph is a line of work, since we capture from one stream alone. */
#include "gpu/doubles/streams.h"

#include <stdlib.h>

struct CUgraph_st {
  struct CUgraph_st *older; /* of those that live */
  uint64_t number;
  doubles_work *first, *last;
  size_t count;
};

struct CUgraphExec_st {
  uint64_t graph_number;
  size_t count;
  struct {
    cudaGraphNode_t origin;
    doubles_work *work;
  } nodes[];
};

static cudaGraph_t newest;

static struct {
  cudaStream_t stream;
  cudaGraph_t graph;
  bool is_spoiled;
} capture;

static doubles_work *copy_of(const doubles_work *work) {
  return doubles_new_work(work->action, work->details, work->bytes);
}

bool doubles_is_capturing(cudaStream_t stream) {
  return stream && capture.stream == stream;
}

bool doubles_spoil_capture(void) {
  return capture.is_spoiled = capture.stream != NULL;
}

cudaError_t doubles_capture(doubles_work *work) {
  cudaGraph_t graph = capture.graph;
  *(graph->first ? &graph->last->next : &graph->first) = work;
  graph->last = work;
  graph->count++;
  return capture.is_spoiled ? doubles_error(cudaErrorStreamCaptureInvalidated) : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  if (capture.stream || !stream || mode != cudaStreamCaptureModeThreadLocal)
    doubles_abort("this kind of capture is unknown");
  capture.stream = stream;
  capture.is_spoiled = false;
  capture.graph = doubles_allocate(sizeof *capture.graph);
  *capture.graph = (struct CUgraph_st){newest, (uint64_t)++doubles_counts.captures, NULL, NULL, 0};
  newest = capture.graph;
  doubles_counts.objects++;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     enum cudaStreamCaptureStatus *captureStatus_out,
                                     unsigned long long *id_out, cudaGraph_t *graph_out,
                                     const cudaGraphNode_t **dependencies_out,
                                     const cudaGraphEdgeData **edgeData_out,
                                     size_t *numDependencies_out) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  *captureStatus_out = cudaStreamCaptureStatusNone;
  if (!doubles_is_capturing(stream)) return cudaSuccess;
  *captureStatus_out =
      capture.is_spoiled ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  static const cudaGraphEdgeData plain_edge;
  if (id_out) *id_out = capture.graph->number;
  if (graph_out) *graph_out = capture.graph;
  if (dependencies_out) *dependencies_out = &capture.graph->last;
  if (edgeData_out) *edgeData_out = &plain_edge;
  if (numDependencies_out) *numDependencies_out = capture.graph->last ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
  if (!doubles_is_capturing(stream)) return doubles_error(cudaErrorIllegalState);
  capture.stream = NULL;
  *pGraph = capture.is_spoiled || doubles_fails(__func__) ? NULL : capture.graph;
  if (*pGraph) return cudaSuccess;
  cudaGraphDestroy(capture.graph);
  return doubles_error(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  cudaGraph_t *link = &newest;
  while (*link && *link != graph) link = &(*link)->older;
  if (!*link) doubles_abort("a graph is destroyed twice");
  *link = graph->older;
  for (doubles_work *work = graph->first, *next = NULL; work; work = next) {
    next = work->next;
    free(work);
  }
  free(graph);
  doubles_counts.objects--;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
  DOUBLES_MAY_FAIL(cudaErrorMemoryAllocation);
  if (flags) doubles_abort("a graph has unknown flags");
  cudaGraphExec_t ready = doubles_allocate(sizeof *ready + graph->count * sizeof *ready->nodes);
  ready->graph_number = graph->number;
  for (doubles_work *work = graph->first; work; work = work->next) {
    ready->nodes[ready->count].origin = work;
    ready->nodes[ready->count++].work = copy_of(work);
  }
  doubles_counts.objects++;
  *pGraphExec = ready;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  for (size_t i = 0; i < graphExec->count; i++) free(graphExec->nodes[i].work);
  free(graphExec);
  doubles_counts.objects--;
  return cudaSuccess;
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *pNodeParams) {
  DOUBLES_MAY_FAIL(cudaErrorUnknown);
  cudaGraph_t graph = newest;
  while (graph && graph->number != hGraphExec->graph_number) graph = graph->older;
  if (!graph) doubles_abort("a node is named after its graph was destroyed");

  size_t place = 0;
  while (place < hGraphExec->count && hGraphExec->nodes[place].origin != node) place++;
  const bool is_ours = place < hGraphExec->count && doubles_is_kernel(node);
  doubles_work *work = is_ours ? doubles_kernel_work(pNodeParams) : NULL;
  if (!work) return doubles_error(cudaErrorInvalidValue);
  free(hGraphExec->nodes[place].work);
  hGraphExec->nodes[place].work = work;
  doubles_counts.node_updates++;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  DOUBLES_MAY_FAIL(cudaErrorLaunchFailure);
  if (doubles_is_capturing(stream)) doubles_abort("a graph is launched within a capture");
  for (size_t i = 0; i < graphExec->count; i++)
    doubles_queue(stream, copy_of(graphExec->nodes[i].work));
  doubles_counts.graph_launches++;
  doubles_counts.graph_nodes += (int64_t)graphExec->count;
  return cudaSuccess;
}
