/* Backward reads activations that forward made long before. Where one comes cheaply from a value
 * that is kept anyway, the plan lets it go and makes it again. The kernels and their operands are
 * the same, and so are the bits. */
#include "tensor/context.h"
#include "tensor/plan.h"

enum {
  NONE = -1,
  LEAST_BYTES = 1 << 20,
  LEAST_GAP = 16, /* tasks; over fewer, little else comes to need the memory */
  LONGEST_CHAIN = 3,
  SMALL_SHARE = 16, /* an input this much smaller than the result is simply kept longer */
};

/** In tasks of the original list. */
typedef struct buffer_history {
  int writer, last_use, first_overwrite;
  int gap_start, gap_end; /* the uses on either side of its longest rest */
  bool is_dropped;        /* during that */
  int copy, copied_at;    /* the buffer that it was last made again in */
} buffer_history;

typedef struct remaking {
  const etude_tape *tape;
  etude_plan *plan;
  buffer_history *history;
  const etude_task *tasks; /* the original ones */
  const int *nodes;
  int task_count;
} remaking;

static void note_use(buffer_history *history, int task) {
  if (history->last_use != NONE &&
      task - history->last_use > history->gap_end - history->gap_start) {
    history->gap_start = history->last_use;
    history->gap_end = task;
  }
  history->last_use = task;
}

static void trace_history(remaking *self) {
  for (int i = 0; i < self->plan->buffer_count; i++)
    self->history[i] = (buffer_history){NONE, NONE, self->task_count, .copy = NONE};
  for (int at = 0; at < self->task_count; at++) {
    const etude_task *task = &self->tasks[at];
    const bool in_place = self->tape->nodes.items[self->nodes[at]].in_place;
    for (int i = 0; i < task->inputs; i++)
      if (task->in[i].buffer >= 0) note_use(&self->history[task->in[i].buffer], at);
    for (int i = 0; i < task->outputs; i++) {
      if (task->out[i].buffer < 0) continue;
      buffer_history *history = &self->history[task->out[i].buffer];
      note_use(history, at);
      if (in_place && at < history->first_overwrite) history->first_overwrite = at;
      if (!in_place && i == 0) history->writer = at;
    }
  }
}

static bool is_kept_at(const buffer_history *history, int at) {
  const bool rests = history->is_dropped && at > history->gap_start;
  return history->last_use >= at && !rests;
}

static bool is_small_beside(const etude_plan *plan, int input, int result) {
  return plan->buffers[input].bytes <= plan->buffers[result].bytes / SMALL_SHARE;
}

/** Returns the tasks needed to make the buffer before task `at`, or 0 if that would not pay. With
 *  one large source, it reads no more memory than reading the buffer itself would. */
static int chain_length(const remaking *self, int buffer, int at, int allowed) {
  const buffer_history *history = &self->history[buffer];
  if (!allowed || history->writer == NONE || history->first_overwrite < self->task_count) return 0;
  const etude_task *task = &self->tasks[history->writer];
  if (task->kernel != ETUDE_KERNEL_MAP && task->kernel != ETUDE_KERNEL_BATCH_NORM &&
      task->kernel != ETUDE_KERNEL_LAYER_NORM)
    return 0;

  int source = NONE;
  for (int i = 0; i < task->inputs; i++) {
    const int input = task->in[i].buffer;
    if (input < 0) continue;
    if (self->history[input].first_overwrite <= at) return 0;
    if (is_small_beside(self->plan, input, buffer) && !self->history[input].is_dropped) continue;
    if (source != NONE && source != input) return 0;
    source = input;
  }
  if (source == NONE || self->plan->buffers[source].home != ETUDE_HOME_ARENA) return 0;
  if (is_kept_at(&self->history[source], at)) return 1;
  const int before = chain_length(self, source, at, allowed - 1);
  return before ? before + 1 : 0;
}

/** Returns how many tasks it may take to make them again. */
static int choose_dropped(remaking *self) {
  int added = 0;
  for (int at = 0; at < self->task_count; at++) {
    const int buffer = self->tasks[at].out[0].buffer;
    if (buffer < 0 || self->history[buffer].writer != at) continue;
    buffer_history *history = &self->history[buffer];
    const etude_buffer_plan *planned = &self->plan->buffers[buffer];
    if (planned->home != ETUDE_HOME_ARENA || planned->bytes < LEAST_BYTES ||
        history->gap_end - history->gap_start < LEAST_GAP)
      continue;
    if (history->gap_start == at) continue; /* its first making would be in vain */
    const int length = chain_length(self, buffer, history->gap_end, LONGEST_CHAIN);
    history->is_dropped = length > 0;
    added += length;
  }
  return added;
}

static int add_buffer_like(etude_plan *plan, int buffer) {
  plan->buffers[plan->buffer_count] = etude_unused_buffer(plan->buffers[buffer].bytes);
  plan->buffers[plan->buffer_count].home = ETUDE_HOME_ARENA;
  return plan->buffer_count++;
}

static void list_task(remaking *self, int original, int at, bool is_repeat);

/** The buffer that holds this one's values before task `at`. It is made again if need be. */
static int current_buffer(remaking *self, int buffer, int at, bool is_source) {
  buffer_history *history = &self->history[buffer];
  const bool has_ended = is_source && history->last_use < at;
  if (!has_ended && (!history->is_dropped || at <= history->gap_start)) return buffer;
  if (history->copy == NONE || (has_ended && history->copied_at != at)) {
    list_task(self, history->writer, at, true);
    history->copy = self->plan->tasks[self->plan->task_count - 1].out[0].buffer;
    history->copied_at = at;
  }
  return history->copy;
}

static void list_task(remaking *self, int original, int at, bool is_repeat) {
  etude_plan *plan = self->plan;
  etude_task task = self->tasks[original];
  for (int i = 0; i < task.inputs; i++) {
    const int input = task.in[i].buffer;
    if (input < 0) continue;
    const bool is_source = is_repeat && !is_small_beside(plan, input, task.out[0].buffer);
    task.in[i].buffer = current_buffer(self, input, at, is_source);
  }
  for (int i = 0; is_repeat && i < task.outputs; i++)
    if (task.out[i].buffer >= 0) task.out[i].buffer = add_buffer_like(plan, task.out[i].buffer);
  plan->task_nodes[plan->task_count] = self->nodes[original];
  plan->tasks[plan->task_count++] = task;
}

static etude_status list_with_repeats(etude_context *ctx, remaking *self, int added) {
  const etude_allocator *allocator = &ctx->allocator;
  etude_plan *plan = self->plan;
  const size_t most_tasks = (size_t)self->task_count + (size_t)added;
  size_t buffers = (size_t)plan->buffer_count;
  plan->tasks = etude_allocate(allocator, most_tasks, sizeof *plan->tasks);
  plan->task_nodes = etude_allocate(allocator, most_tasks, sizeof *plan->task_nodes);
  plan->task_count = 0;
  const bool has_room =
      plan->tasks && plan->task_nodes &&
      etude_grow(allocator, (void *)&plan->buffers, &buffers,
                 buffers + (size_t)added * ETUDE_MAX_OUTPUTS, sizeof *plan->buffers);
  for (int at = 0; has_room && at < self->task_count; at++) list_task(self, at, at, false);
  etude_free(allocator, (void *)self->tasks);
  etude_free(allocator, (void *)self->nodes);
  return has_room ? ETUDE_OK : etude_out_of_memory(ctx, "a plan");
}

etude_status etude_plan_remake_cheap_values(etude_context *ctx, etude_plan *plan) {
  if (plan->task_count < LEAST_GAP) return ETUDE_OK;
  remaking self = {&ctx->tape, plan, NULL, plan->tasks, plan->task_nodes, plan->task_count};
  self.history = etude_allocate(&ctx->allocator, (size_t)plan->buffer_count, sizeof *self.history);
  if (!self.history) return etude_out_of_memory(ctx, "a plan");
  trace_history(&self);
  const int added = choose_dropped(&self);
  const etude_status status = added ? list_with_repeats(ctx, &self, added) : ETUDE_OK;
  etude_free(&ctx->allocator, self.history);
  return status;
}
