#include "cuda/host/device.h"

#include <string.h>

enum {
  LEAST_STAGING_BYTES = 1 << 20,
  MOST_STAGING_BYTES = 256 << 20,
  PIECE_BYTES = 4 << 20,         /* one travels while the host fills the next */
  LEAST_LANDED_BYTES = 64 << 10, /* less is not worth a second copy */
};

static size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

etude_status etude_cuda_open_streams(etude_cuda_device *device) {
  etude_cuda_streams *self = &device->streams;
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamCreateWithFlags, &self->compute, cudaStreamNonBlocking));
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamCreateWithFlags, &self->copy, cudaStreamNonBlocking));
  ETUDE_TRY(ETUDE_CUDA(device, cudaEventCreateWithFlags, &self->copied, cudaEventDisableTiming));
  self->capacity = LEAST_STAGING_BYTES;
  return ETUDE_CUDA(device, cudaHostAlloc, (void **)&self->staging, self->capacity,
                    cudaHostAllocDefault);
}

static void free_staging(etude_cuda_streams *self) {
  if (self->staging) etude_cuda_succeeded(cudaFreeHost(self->staging));
  if (self->landing) etude_cuda_succeeded(cudaFree(self->landing));
  self->staging = self->landing = NULL;
}

void etude_cuda_close_streams(etude_cuda_device *device) {
  etude_cuda_streams *self = &device->streams;
  free_staging(self);
  if (self->copied) etude_cuda_succeeded(cudaEventDestroy(self->copied));
  if (self->copy) etude_cuda_succeeded(cudaStreamDestroy(self->copy));
  if (self->compute) etude_cuda_succeeded(cudaStreamDestroy(self->compute));
}

etude_status etude_cuda_begin_computing(etude_cuda_device *device) {
  etude_cuda_streams *self = &device->streams;
  self->computing = true;
  if (!self->copying) return ETUDE_OK;
  ETUDE_TRY(ETUDE_CUDA(device, cudaEventRecord, self->copied, self->copy));
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamWaitEvent, self->compute, self->copied, 0));
  self->copying = false;
  return ETUDE_OK;
}

etude_status etude_cuda_drain(etude_cuda_device *device) {
  etude_cuda_streams *self = &device->streams;
  ETUDE_TRY(etude_cuda_submit(device));
  if (!self->computing && !self->copying) return ETUDE_OK;
  ETUDE_TRY(etude_cuda_begin_computing(device));
  device->backend.traffic.host_waits++;
  ETUDE_TRY(ETUDE_CUDA(device, cudaStreamSynchronize, self->compute));
  self->computing = false;
  self->used = 0;
  return ETUDE_OK;
}

/* Grows to twice what this stretch needs, so that a steady step never has to wait for room. */
static etude_status make_room(etude_cuda_device *device, size_t bytes_left) {
  etude_cuda_streams *self = &device->streams;
  if (smaller(bytes_left, PIECE_BYTES) <= self->capacity - self->used) return ETUDE_OK;
  const size_t wanted = smaller(2 * (self->used + bytes_left), MOST_STAGING_BYTES);
  ETUDE_TRY(etude_cuda_drain(device));

  void *larger = NULL;
  if (wanted <= self->capacity) return ETUDE_OK;
  if (!etude_cuda_succeeded(cudaHostAlloc(&larger, wanted, cudaHostAllocDefault))) return ETUDE_OK;
  free_staging(self);
  self->staging = larger;
  self->capacity = wanted;
  return ETUDE_OK;
}

/* Returns how many bytes it has taken at *offset. */
static size_t take_room(etude_cuda_streams *self, size_t bytes_left, size_t *offset) {
  const size_t bytes = smaller(smaller(bytes_left, PIECE_BYTES), self->capacity - self->used);
  *offset = self->used;
  self->used = smaller(etude_round_up(self->used + bytes, ETUDE_DEVICE_ALIGNMENT), self->capacity);
  return bytes;
}

static bool has_landing(etude_cuda_streams *self) {
  void *landing = self->landing;
  if (!landing && !etude_cuda_succeeded(cudaMalloc(&landing, self->capacity))) return false;
  self->landing = landing;
  return true;
}

static etude_status copy_aside(etude_cuda_device *device, char *to, const char *from,
                               size_t bytes) {
  device->streams.copying = true;
  return ETUDE_CUDA(device, cudaMemcpyAsync, to, from, bytes, cudaMemcpyHostToDevice,
                    device->streams.copy);
}

static etude_status copy_in_turn(etude_cuda_device *device, char *to, const char *from,
                                 size_t bytes, enum cudaMemcpyKind kind) {
  ETUDE_TRY(etude_cuda_begin_computing(device));
  return ETUDE_CUDA(device, cudaMemcpyAsync, to, from, bytes, kind, device->streams.compute);
}

/* Work that still runs may be using `address`. So the bytes cross the bus meanwhile, to the
 * landing, and only the short way from there waits its turn. */
static etude_status send(etude_cuda_device *device, char *address, size_t offset, size_t bytes) {
  etude_cuda_streams *self = &device->streams;
  const char *staged = self->staging + offset;
  if (!self->computing) return copy_aside(device, address, staged, bytes);
  if (bytes < LEAST_LANDED_BYTES || !has_landing(self))
    return copy_in_turn(device, address, staged, bytes, cudaMemcpyHostToDevice);
  ETUDE_TRY(copy_aside(device, self->landing + offset, staged, bytes));
  return copy_in_turn(device, address, self->landing + offset, bytes, cudaMemcpyDeviceToDevice);
}

etude_status etude_cuda_upload(etude_cuda_device *device, char *address, const char *host,
                               size_t bytes) {
  ETUDE_TRY(etude_cuda_submit(device));
  device->backend.traffic.bytes_uploaded += (int64_t)bytes;
  for (size_t done = 0, offset = 0; done < bytes;) {
    ETUDE_TRY(make_room(device, bytes - done));
    const size_t piece = take_room(&device->streams, bytes - done, &offset);
    memcpy(device->streams.staging + offset, host + done, piece);
    ETUDE_TRY(send(device, address + done, offset, piece));
    done += piece;
  }
  return ETUDE_OK;
}

etude_status etude_cuda_download(etude_cuda_device *device, char *host, const char *address,
                                 size_t bytes) {
  ETUDE_TRY(etude_cuda_submit(device));
  device->backend.traffic.bytes_downloaded += (int64_t)bytes;
  for (size_t done = 0, offset = 0; done < bytes;) {
    ETUDE_TRY(make_room(device, smaller(bytes - done, PIECE_BYTES)));
    const size_t piece = take_room(&device->streams, bytes - done, &offset);
    char *staged = device->streams.staging + offset;
    ETUDE_TRY(copy_in_turn(device, staged, address + done, piece, cudaMemcpyDeviceToHost));
    ETUDE_TRY(etude_cuda_drain(device));
    memcpy(host + done, staged, piece);
    done += piece;
  }
  return ETUDE_OK;
}
