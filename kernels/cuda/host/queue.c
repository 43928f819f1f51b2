#include "cuda/host/device.h"

#include <string.h>

char *etude_cuda_take(etude_cuda_job *job, size_t bytes) {
  char *address = job->workspace ? job->workspace + job->workspace_taken : job->scratch;
  job->workspace_taken += etude_round_up(bytes, ETUDE_DEVICE_ALIGNMENT);
  return address;
}

static bool is_queuing(const etude_cuda_job *job) {
  return job->workspace && !job->status;
}

static void append(etude_cuda_job *job, etude_cuda_call call, const void *parameters) {
  etude_cuda_device *device = job->device;
  etude_cuda_calls *queue = &device->queue;
  if (!is_queuing(job)) return;
  if (!ETUDE_RESERVE(device->allocator, &queue->list, 1) ||
      !ETUDE_RESERVE(device->allocator, &queue->parameters, call.bytes)) {
    job->status = etude_fail(device->error, ETUDE_ERR_MEMORY, "out of memory for the gpu's queue");
    return;
  }
  call.offset = queue->parameters.count;
  memcpy(queue->parameters.items + call.offset, parameters, call.bytes);
  queue->parameters.count += call.bytes;
  queue->list.items[queue->list.count++] = call;
}

static uint32_t checked_blocks(etude_cuda_job *job, int64_t blocks) {
  if (blocks > INT32_MAX && !job->status)
    job->status = etude_fail(job->device->error, ETUDE_ERR_ARGUMENT,
                             "a tensor is too large for the gpu: it needs over 2^31 blocks");
  return (uint32_t)blocks;
}

void etude_cuda_queue_kernel(etude_cuda_job *job, const void *kernel, int64_t blocks, int threads,
                             const void *parameters, size_t bytes) {
  const etude_cuda_call call = {.kernel = kernel,
                                .blocks = checked_blocks(job, blocks),
                                .threads = (uint32_t)threads,
                                .bytes = bytes};
  if (blocks > 0) append(job, call, parameters);
}

void etude_cuda_queue_library(etude_cuda_job *job, etude_cuda_library_call *library,
                              const void *parameters, size_t bytes) {
  append(job, (etude_cuda_call){.library = library, .bytes = bytes}, parameters);
}

void *etude_cuda_queued_parameters(etude_cuda_job *job, size_t back, const void *kernel) {
  const etude_cuda_calls *queue = &job->device->queue;
  if (!is_queuing(job) || back >= queue->list.count) return NULL;
  const size_t index = queue->list.count - 1 - back;
  return queue->list.items[index].kernel == kernel ? etude_cuda_parameters_of(queue, index) : NULL;
}

void etude_cuda_resize_queued(etude_cuda_job *job, size_t back, int64_t blocks) {
  etude_cuda_calls *queue = &job->device->queue;
  queue->list.items[queue->list.count - 1 - back].blocks = checked_blocks(job, blocks);
}

void etude_cuda_free_calls(etude_cuda_device *device, etude_cuda_calls *calls) {
  etude_free(device->allocator, calls->list.items);
  etude_free(device->allocator, calls->parameters.items);
}

etude_status etude_cuda_issue(etude_cuda_device *device, size_t index) {
  const etude_cuda_call *call = &device->queue.list.items[index];
  void *parameters = etude_cuda_parameters_of(&device->queue, index);
  if (call->library) return call->library(device, parameters);
  return ETUDE_CUDA(device, cudaLaunchKernel, call->kernel, (dim3){call->blocks, 1, 1},
                    (dim3){call->threads, 1, 1}, &parameters, 0, device->streams.compute);
}

etude_status etude_cuda_submit_piece(etude_cuda_device *device) {
  if (!device->queue.list.count) return ETUDE_OK;
  device->backend.traffic.calls += (int64_t)device->queue.list.count;
  etude_status status = etude_cuda_begin_computing(device);
  if (!status) status = etude_cuda_run_queue(device);
  etude_cuda_clear_calls(&device->queue);
  device->graphs.piece++;
  return status;
}

etude_status etude_cuda_submit(etude_cuda_device *device) {
  const etude_status status = etude_cuda_submit_piece(device);
  device->graphs.piece = 0;
  return status;
}
