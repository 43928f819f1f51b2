#include "cuda/host/device.h"

#include <string.h>

enum { MAX_RECORDINGS = 32, LEAST_GRAPH_CALLS = 4 };

/** What a recording knows of one call. */
typedef struct mark {
  bool stays_outside;
  cudaGraphNode_t node; /* of a kernel within a graph */

  /* Of the graph that begins here, if one does. Its nodes are known only while `graph` lives. */
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  size_t length;
} mark;

struct etude_cuda_recording {
  etude_cuda_recording *older;
  etude_cuda_calls calls; /* as the graphs have them, or else as they last ran */
  bool captured;
  mark marks[];
};

static void destroy_graph(mark *first) {
  if (first->ready) etude_cuda_succeeded(cudaGraphExecDestroy(first->ready));
  if (first->graph) etude_cuda_succeeded(cudaGraphDestroy(first->graph));
  *first = (mark){.stays_outside = first->stays_outside};
}

static void destroy_graphs(etude_cuda_recording *recording) {
  for (size_t i = 0; i < recording->calls.list.count; i++) destroy_graph(&recording->marks[i]);
  recording->captured = false;
}

static void forget(etude_cuda_device *device, etude_cuda_shelf *shelf,
                   etude_cuda_recording **link) {
  etude_cuda_recording *recording = *link;
  *link = recording->older;
  shelf->count--;
  destroy_graphs(recording);
  etude_cuda_free_calls(device, &recording->calls);
  etude_free(device->allocator, recording);
}

void etude_cuda_forget_graphs(etude_cuda_device *device) {
  etude_cuda_graphs *graphs = &device->graphs;
  for (size_t i = 0; i < graphs->shelves.count; i++) {
    etude_cuda_shelf *shelf = &graphs->shelves.items[i];
    while (shelf->newest) forget(device, shelf, &shelf->newest);
  }
  etude_free(device->allocator, graphs->shelves.items);
  *graphs = (etude_cuda_graphs){.piece = graphs->piece, .tf32 = graphs->tf32};
}

/* Returns NULL if there is no memory for it. */
static etude_cuda_shelf *shelf_for_queue(etude_cuda_device *device) {
  etude_cuda_graphs *graphs = &device->graphs;
  while (graphs->shelves.count <= graphs->piece) {
    if (!ETUDE_RESERVE(device->allocator, &graphs->shelves, 1)) return NULL;
    graphs->shelves.items[graphs->shelves.count++] = (etude_cuda_shelf){0};
  }
  return &graphs->shelves.items[graphs->piece];
}

/* No hash: a loop finds its recording at the front, and others differ in length or soon after. */
static etude_cuda_recording *find(etude_cuda_shelf *shelf, const etude_cuda_calls *queue) {
  for (etude_cuda_recording **link = &shelf->newest; *link; link = &(*link)->older) {
    etude_cuda_recording *recording = *link;
    if (recording->calls.list.count != queue->list.count ||
        memcmp(recording->calls.list.items, queue->list.items,
               queue->list.count * sizeof *queue->list.items) != 0)
      continue;
    *link = recording->older;
    recording->older = shelf->newest;
    return shelf->newest = recording;
  }
  return NULL;
}

static void keep_parameters(etude_cuda_recording *recording, const etude_cuda_calls *queue) {
  memcpy(recording->calls.parameters.items, queue->parameters.items, queue->parameters.count);
}

/* Without memory for it, the list is simply new again next time. */
static void remember(etude_cuda_device *device, etude_cuda_shelf *shelf) {
  etude_cuda_recording **oldest = &shelf->newest;
  while (*oldest && (*oldest)->older) oldest = &(*oldest)->older;
  if (*oldest && shelf->count == MAX_RECORDINGS) forget(device, shelf, oldest);

  const etude_cuda_calls *queue = &device->queue;
  etude_cuda_recording *recording =
      etude_allocate(device->allocator, 1, sizeof *recording + queue->list.count * sizeof(mark));
  if (!recording) return;
  recording->older = shelf->newest;
  shelf->newest = recording;
  shelf->count++;

  etude_cuda_calls *calls = &recording->calls;
  if (!ETUDE_RESERVE(device->allocator, &calls->list, queue->list.count) ||
      !ETUDE_RESERVE(device->allocator, &calls->parameters, queue->parameters.count)) {
    forget(device, shelf, &shelf->newest);
    return;
  }
  calls->list.count = queue->list.count;
  memcpy(calls->list.items, queue->list.items, queue->list.count * sizeof *queue->list.items);
  keep_parameters(recording, queue);
}

static bool differs(const etude_cuda_recording *recording, const etude_cuda_calls *queue,
                    size_t index) {
  return memcmp(etude_cuda_parameters_of(&recording->calls, index),
                etude_cuda_parameters_of(queue, index), queue->list.items[index].bytes) != 0;
}

/* Returns whether any library call differs for the first time. */
static bool put_changing_calls_outside(etude_cuda_recording *recording,
                                       const etude_cuda_calls *queue) {
  bool found = false;
  for (size_t i = 0; i < queue->list.count; i++) {
    mark *call = &recording->marks[i];
    if (!queue->list.items[i].library || call->stays_outside || !differs(recording, queue, i))
      continue;
    call->stays_outside = found = true;
  }
  return found;
}

static etude_status note_last_node(etude_cuda_device *device, cudaGraphNode_t *node) {
  enum cudaStreamCaptureStatus capturing = cudaStreamCaptureStatusNone;
  const cudaGraphNode_t *leaves = NULL;
  size_t count = 0;
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamGetCaptureInfo, device->streams.compute, &capturing, NULL,
                       NULL, &leaves, NULL, &count));
  if (capturing != cudaStreamCaptureStatusActive || count != 1) return ETUDE_ERR_DEVICE;
  *node = leaves[0];
  return ETUDE_OK;
}

/* Nothing runs during a capture. So if one fails, its calls can still be issued one by one. Each
 * library call has run with these very parameters before, and has loaded what it needs. */
static void capture(etude_cuda_device *device, mark *marks, size_t first, size_t end) {
  cudaStream_t stream = device->streams.compute;
  if (!etude_cuda_succeeded(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal)))
    return;
  etude_status status = ETUDE_OK;
  for (size_t i = first; i < end && !status; i++) {
    status = etude_cuda_issue(device, i);
    if (!status && device->queue.list.items[i].kernel)
      status = note_last_node(device, &marks[i].node);
  }

  cudaGraph_t graph = NULL;
  cudaGraphExec_t ready = NULL;
  if (!etude_cuda_succeeded(cudaStreamEndCapture(stream, &graph))) return;
  marks[first].graph = graph;
  if (status || !etude_cuda_succeeded(cudaGraphInstantiate(&ready, graph, 0))) return;
  marks[first].ready = ready;
  marks[first].length = end - first;
}

static void capture_all(etude_cuda_device *device, etude_cuda_recording *recording) {
  const size_t count = recording->calls.list.count;
  for (size_t first = 0, end = 0; first < count; first = ++end) {
    while (end < count && !recording->marks[end].stays_outside) end++;
    if (end - first >= LEAST_GRAPH_CALLS) capture(device, recording->marks, first, end);
  }
  keep_parameters(recording, &device->queue);
  recording->captured = true;
}

static etude_status update(etude_cuda_device *device, etude_cuda_recording *recording,
                           cudaGraphExec_t graph, size_t index) {
  const etude_cuda_call *call = &device->queue.list.items[index];
  void *parameters = etude_cuda_parameters_of(&device->queue, index);
  const struct cudaKernelNodeParams launch = {
      .func = (void *)call->kernel,
      .gridDim = {call->blocks, 1, 1},
      .blockDim = {call->threads, 1, 1},
      .kernelParams = &parameters,
  };
  device->backend.traffic.calls_updated++;
  ETUDE_TRY(ETUDE_CUDA(device, cudaGraphExecKernelNodeSetParams, graph,
                       recording->marks[index].node, &launch));
  memcpy(etude_cuda_parameters_of(&recording->calls, index), parameters, call->bytes);
  return ETUDE_OK;
}

static etude_status replay(etude_cuda_device *device, etude_cuda_recording *recording,
                           size_t first) {
  const mark *start = &recording->marks[first];
  for (size_t i = first; i < first + start->length; i++)
    if (device->queue.list.items[i].kernel && differs(recording, &device->queue, i))
      ETUDE_TRY(update(device, recording, start->ready, i));
  return ETUDE_CUDA(device, cudaGraphLaunch, start->ready, device->streams.compute);
}

/* Returns NULL where there is no graph to use this time. */
static etude_cuda_recording *recording_for_queue(etude_cuda_device *device) {
  if (device->graphs.tf32 != device->backend.modes.tf32) etude_cuda_forget_graphs(device);
  device->graphs.tf32 = device->backend.modes.tf32;
  if (device->queue.list.count < LEAST_GRAPH_CALLS) return NULL;
  etude_cuda_shelf *shelf = shelf_for_queue(device);
  if (!shelf) return NULL;
  etude_cuda_recording *recording = find(shelf, &device->queue);
  if (!recording) {
    remember(device, shelf);
    return NULL;
  }
  if (put_changing_calls_outside(recording, &device->queue)) {
    destroy_graphs(recording);
    return NULL;
  }
  if (!recording->captured) capture_all(device, recording);
  return recording;
}

etude_status etude_cuda_run_queue(etude_cuda_device *device) {
  etude_cuda_recording *recording = recording_for_queue(device);
  for (size_t i = 0; i < device->queue.list.count;) {
    const size_t length = recording ? recording->marks[i].length : 0;
    device->backend.traffic.submissions++;
    ETUDE_TRY(length ? replay(device, recording, i) : etude_cuda_issue(device, i));
    i += length ? length : 1;
  }
  return ETUDE_OK;
}
