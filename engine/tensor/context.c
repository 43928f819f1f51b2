#include "tensor/context.h"

#include "base/threads.h"
#include "tensor/moving.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  etude_backend_open *open;
} devices[] = {
    {"cpu", etude_cpu_open}, {"gpu", etude_gpu_open}, {"reference", etude_reference_open}};

static const char *environment(const char *name) {
  const char *value = getenv(name); // NOLINT(concurrency-mt-unsafe): we never set one
  return value && *value ? value : NULL;
}

static etude_status find_device(etude_context *ctx, const char *name, etude_backend_open **open) {
  if (!name) name = environment("ETUDE_DEVICE");
  if (!name) name = devices[0].name;
  for (size_t i = 0; i < ETUDE_COUNT_OF(devices); i++) {
    if (strcmp(name, devices[i].name) != 0) continue;
    *open = devices[i].open;
    return ETUDE_OK;
  }
  return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                    "there is no device '%s'; the devices are cpu, gpu and reference", name);
}

static etude_status choose_threads(etude_context *ctx, int wanted, int *threads) {
  const char *text = wanted ? NULL : environment("ETUDE_THREADS");
  char *end = NULL;
  const long count = text ? strtol(text, &end, 10) : wanted;
  if (text && (*end || count < 1 || count > ETUDE_MAX_THREADS))
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "ETUDE_THREADS is '%s', but must be from 1 to %d", text, ETUDE_MAX_THREADS);
  if (count < 0 || count > ETUDE_MAX_THREADS)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "threads is %ld, but must be from 1 to %d",
                      count, ETUDE_MAX_THREADS);
  const int most = ctx->hosting.most_threads;
  *threads = most && count > most ? most : (int)count;
  if (!*threads && ctx->ranks.sharing_cores > 1) {
    const int share = etude_usable_cores() / ctx->ranks.sharing_cores;
    *threads = share > 1 ? share : 1;
  }
  return ETUDE_OK;
}

static void close_backend(etude_context *ctx) {
  if (!ctx->backend) return;
  etude_plan_cache_clear(ctx);
  etude_pool_close(ctx);
  ctx->backend->functions->close(ctx->backend);
  ctx->backend = NULL;
}

/* No setting concerns a GPU, and a second one would find the first holding its memory. */
static etude_status change_backend(etude_context *ctx, etude_backend_open *open,
                                   const etude_backend_options *options) {
  if (open == etude_gpu_open && ctx->choices.open == open) return etude_wait(ctx);
  if (open == etude_gpu_open && ctx->hosting.restricted)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "a restricted recipe cannot load the gpu's plug-in; the host can choose it");
  etude_backend *backend = NULL;
  ETUDE_TRY(open(options, &backend));
  if (ctx->backend) return etude_move_to_backend(ctx, backend);
  ctx->backend = backend;
  return ETUDE_OK;
}

etude_status etude_context_configure(etude_context *ctx, const etude_settings *settings) {
  etude_choices choices = ctx->choices;
  if (settings->open)
    choices.open = settings->open;
  else if (settings->device || !choices.open)
    ETUDE_TRY(find_device(ctx, settings->device, &choices.open));
  if (settings->threads) choices.threads = settings->threads;
  if (settings->instruction_set)
    (void)snprintf(choices.instruction_set, sizeof choices.instruction_set, "%s",
                   settings->instruction_set);

  etude_backend_options options = {
      .allocator = &ctx->allocator,
      .error = &ctx->error,
      .instruction_set =
          choices.instruction_set[0] ? choices.instruction_set : environment("ETUDE_ISA"),
  };
  ETUDE_TRY(choose_threads(ctx, choices.threads, &options.threads));
  ETUDE_TRY(change_backend(ctx, choices.open, &options));
  etude_context_limit_memory(ctx, ctx->hosting.memory_limit);
  ctx->choices = choices;
  ctx->eager = settings->eager;
  return ETUDE_OK;
}

int etude_spare_threads(const etude_context *ctx, int wanted) {
  const int most = ctx->hosting.most_threads;
  return most && wanted >= most ? most - 1 : wanted;
}

void etude_context_limit_memory(etude_context *ctx, size_t bytes) {
  etude_backend *backend = ctx->backend;
  ctx->hosting.memory_limit = bytes;
  if (bytes && backend->shares_host_memory && backend->memory_bytes > bytes)
    backend->memory_bytes = bytes;
}

etude_status etude_context_set_modes(etude_context *ctx, etude_modes modes) {
  if (memcmp(&ctx->backend->modes, &modes, sizeof modes) == 0) return ETUDE_OK;
  ETUDE_TRY(etude_tape_run(ctx));
  etude_plan_cache_evict_all(ctx);
  ctx->backend->modes = modes;
  return ETUDE_OK;
}

etude_status etude_context_open(const etude_allocator *allocator, const etude_settings *settings,
                                etude_error *error, etude_context **out) {
  etude_context *ctx = etude_allocate(allocator, 1, sizeof *ctx);
  if (!ctx) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a context");
  ctx->allocator = *allocator;
  ctx->ranks = ETUDE_ALONE;
  ctx->grad_enabled = true;
  ctx->precision = ETUDE_FLOAT32;

  const etude_status status = etude_context_configure(ctx, settings);
  if (status) {
    *error = ctx->error;
    etude_context_close(ctx);
    return status;
  }
  const char *eager = environment("ETUDE_EAGER");
  if (eager && strcmp(eager, "0") != 0) ctx->eager = true;
  *out = ctx;
  return ETUDE_OK;
}

void etude_context_close(etude_context *ctx) {
  if (!ctx || ctx->hosting.sharers-- > 0) return;
  etude_ranks_leave(ctx);
  etude_tape_close(ctx);
  close_backend(ctx);
  etude_labels_close(ctx);
  etude_timing_clear(ctx);

  const etude_allocator allocator = ctx->allocator;
  etude_free(&allocator, ctx->frames.values.items);
  etude_free(&allocator, ctx->random.streams.items);
  etude_free(&allocator, ctx);
}
