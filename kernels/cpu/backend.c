/* The `cpu` back end: host memory, the thread pool, and a pipeline for each prepared group. */
#include "cpu/fusion.h"
#include "cpu/instruction_sets.h"
#include "cpu/onednn/version.h"
#include "cpu/pipeline.h"
#include "reference/host_device.h"

typedef struct cpu_backend {
  etude_host_device device;
  etude_cpu cpu;
  etude_stage_planner *plan;
} cpu_backend;

static void close_backend(etude_backend *backend) {
  cpu_backend *self = (cpu_backend *)backend;
  etude_threads_close(self->cpu.threads);
  etude_onednn_close(self->cpu.onednn);
  etude_free(self->cpu.allocator, self);
}

static etude_status take_fault(etude_backend *backend, etude_fault *fault) {
  cpu_backend *self = (cpu_backend *)backend;
  *fault = self->cpu.fault;
  self->cpu.fault = (etude_fault){0};
  return ETUDE_OK;
}

static int fuse(etude_backend *backend, const etude_task *tasks, int count) {
  cpu_backend *self = (cpu_backend *)backend;
  return etude_cpu_fuse(&self->cpu, self->plan, tasks, count);
}

static etude_status prepare(etude_backend *backend, const etude_task *tasks, int count,
                            etude_prepared **out, size_t *workspace_bytes) {
  cpu_backend *self = (cpu_backend *)backend;
  etude_pipeline *pipeline = NULL;
  ETUDE_TRY(etude_pipeline_open(&self->cpu, self->plan, tasks, count, &pipeline, workspace_bytes));
  *out = (etude_prepared *)pipeline;
  return ETUDE_OK;
}

static void discard(etude_backend *backend, etude_prepared *prepared) {
  cpu_backend *self = (cpu_backend *)backend;
  etude_pipeline_close(&self->cpu, (etude_pipeline *)prepared);
}

static etude_status launch(etude_backend *backend, etude_prepared *prepared,
                           const etude_arguments *arguments, void *workspace) {
  cpu_backend *self = (cpu_backend *)backend;
  return etude_pipeline_launch(&self->cpu, (etude_pipeline *)prepared, arguments, workspace);
}

static const etude_backend_functions functions = {
    .close = close_backend,
    .allocate = etude_host_device_allocate,
    .release = etude_host_device_release,
    .upload = etude_host_device_upload,
    .download = etude_host_device_download,
    .wait = take_fault,
    .fuse = fuse,
    .prepare = prepare,
    .discard = discard,
    .launch = launch,
};

etude_status etude_cpu_open(const etude_backend_options *options, etude_backend **out) {
  const etude_instruction_set *set = NULL;
  ETUDE_TRY(etude_choose_instruction_set(options->error, options->instruction_set, &set));

  const int threads = options->threads ? options->threads : etude_usable_cores();
  etude_cpu cpu = {.allocator = options->allocator, .error = options->error};
  ETUDE_TRY(etude_threads_open(options->allocator, options->error, threads, &cpu.threads));

  cpu_backend *self = etude_allocate(options->allocator, 1, sizeof *self);
  if (!self) {
    etude_threads_close(cpu.threads);
    return etude_fail(options->error, ETUDE_ERR_MEMORY, "out of memory for the cpu back end");
  }
  *self = (cpu_backend){etude_host_device_new(&functions, "cpu", options), cpu, set->plan};
  self->cpu.backend = &self->device.backend;
  self->device.backend.instruction_set = set->name;
  self->device.backend.libraries = etude_onednn_version();
  self->device.backend.native_bfloat16 = etude_onednn_has_bfloat16();
  self->device.backend.threads = threads;
  *out = &self->device.backend;
  return ETUDE_OK;
}
