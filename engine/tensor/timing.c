#include "tensor/timing.h"

#include "tensor/context.h"

/* The back end's `wait` would take a pending fault off the device, and with it the gate that keeps
 * a bad step from the weights. A download waits too, and leaves the fault where it is. */
static etude_status drain(etude_context *ctx) {
  char unused = 0;
  return ctx->backend->functions->download(ctx->backend, &unused, ctx->pool.arena, sizeof unused);
}

/* Running out of memory here must not fail a step that is half launched. */
static void keep(etude_context *ctx, const etude_plan *plan, const etude_step *step,
                 etude_timed_launch launch) {
  etude_timing *timing = &ctx->timing;
  if (timing->launches.count >= ETUDE_MAX_TIMED_LAUNCHES ||
      !ETUDE_RESERVE(&ctx->allocator, &timing->launches, 1) ||
      !ETUDE_RESERVE(&ctx->allocator, &timing->names, step->tasks)) {
    timing->dropped++;
    return;
  }

  launch.first_name = timing->names.count;
  launch.operators = step->tasks;
  for (int task = step->first_task; task < step->first_task + step->tasks; task++) {
    const etude_node *node = &ctx->tape.nodes.items[plan->task_nodes[task]];
    timing->names.items[timing->names.count++] = node->op->name;
    launch.has_result = plan->tasks[task].out[0].buffer != ETUDE_ABSENT;
    launch.result = plan->tasks[task].out[0].layout;
  }
  timing->launches.items[timing->launches.count++] = launch;
}

etude_status etude_timing_before(etude_context *ctx, bool is_first, double *start) {
  if (is_first) ETUDE_TRY(drain(ctx));
  *start = ctx->timing.clock();
  return ETUDE_OK;
}

etude_status etude_timing_after(etude_context *ctx, const etude_plan *plan, const etude_step *step,
                                double start) {
  ETUDE_TRY(drain(ctx));
  keep(ctx, plan, step, (etude_timed_launch){.start = start, .end = ctx->timing.clock()});
  return ETUDE_OK;
}

void etude_timing_clear(etude_context *ctx) {
  etude_timing *timing = &ctx->timing;
  etude_free(&ctx->allocator, timing->launches.items);
  etude_free(&ctx->allocator, (void *)timing->names.items);
  *timing = (etude_timing){.clock = timing->clock};
}
