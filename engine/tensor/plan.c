#include "tensor/plan.h"

#include "distributed/collectives.h"
#include "tensor/context.h"

static etude_operand *operand_of(etude_task *task, int index) {
  return index < task->inputs ? &task->in[index] : &task->out[index - task->inputs];
}

/* Walks back from what is held, listing the nodes that it depends on, last first. */
static int find_live_nodes(const etude_tape *tape, etude_plan *plan) {
  for (int i = 0; i < plan->buffer_count; i++) {
    plan->buffers[i] = etude_unused_buffer(tape->buffers.items[i]->bytes);
    if (!etude_is_temporary(tape->buffers.items[i])) plan->buffers[i].home = ETUDE_HOME_POOL;
  }

  int count = 0;
  for (int index = (int)tape->nodes.count - 1; index >= 0; index--) {
    const etude_node *node = &tape->nodes.items[index];
    const etude_tape_operand *operands = &tape->operands.items[node->first_operand];
    const int total = node->inputs + node->outputs;
    bool live =
        node->op->can_fault || node->outputs == 0 || node->op->kernel == ETUDE_KERNEL_COLLECTIVE;
    for (int i = node->inputs; i < total; i++)
      if (operands[i].buffer >= 0 && plan->buffers[operands[i].buffer].home) live = true;
    if (!live) continue;

    plan->task_nodes[count++] = index;
    for (int i = 0; i < total; i++)
      if (operands[i].buffer >= 0 && !plan->buffers[operands[i].buffer].home)
        plan->buffers[operands[i].buffer].home = ETUDE_HOME_ARENA;
  }
  return count;
}

static etude_task task_of(const etude_tape *tape, const etude_node *node) {
  etude_task task = {
      .kernel = node->op->kernel,
      .attributes = node->attributes,
      .inputs = node->inputs,
      .outputs = node->outputs,
  };
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) task.in[i].buffer = ETUDE_ABSENT;
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) task.out[i].buffer = ETUDE_ABSENT;
  for (int i = 0; i < node->inputs + node->outputs; i++) {
    const etude_tape_operand *operand = &tape->operands.items[node->first_operand + (size_t)i];
    *operand_of(&task, i) = (etude_operand){operand->layout, operand->buffer, false};
  }
  return task;
}

static void list_tasks(const etude_tape *tape, etude_plan *plan) {
  for (int low = 0, high = plan->task_count - 1; low < high; low++, high--) {
    const int node = plan->task_nodes[low];
    plan->task_nodes[low] = plan->task_nodes[high];
    plan->task_nodes[high] = node;
  }
  for (int i = 0; i < plan->task_count; i++)
    plan->tasks[i] = task_of(tape, &tape->nodes.items[plan->task_nodes[i]]);
}

bool etude_spans_buffer(const etude_plan *plan, const etude_operand *operand) {
  etude_layout distinct = operand->layout;
  for (int axis = 0; axis < distinct.rank; axis++)
    if (distinct.strides[axis] == 0 && distinct.shape[axis] > 1) distinct.shape[axis] = 1;
  const size_t bytes = (size_t)etude_numel(&distinct) * etude_dtype_bytes(distinct.dtype);
  return bytes == plan->buffers[operand->buffer].bytes && etude_is_dense(&distinct);
}

static bool writes(const etude_task *tasks, int count, int buffer) {
  for (int i = 0; i < count; i++)
    for (int output = 0; output < tasks[i].outputs; output++)
      if (tasks[i].out[output].buffer == buffer) return true;
  return false;
}

/* Groups are runs of neighbours, and an in-place write ends a run. So nothing changes order. */
static int count_fusable(const etude_tape *tape, const etude_plan *plan, int first) {
  const etude_task *tasks = &plan->tasks[first];
  int count = 0;
  for (; count < ETUDE_MAX_GROUP && first + count < plan->task_count; count++) {
    if (tape->nodes.items[plan->task_nodes[first + count]].in_place) return count;
    for (int i = 0; i < tasks[count].inputs; i++) {
      const etude_operand *input = &tasks[count].in[i];
      if (input->buffer >= 0 && writes(tasks, count, input->buffer) &&
          !etude_spans_buffer(plan, input))
        return count;
    }
  }
  return count;
}

static void group_tasks(etude_context *ctx, etude_plan *plan) {
  for (int first = 0; first < plan->task_count;) {
    const int offered = ctx->eager ? 1 : count_fusable(&ctx->tape, plan, first);
    int taken = 1;
    if (offered > 1)
      taken = ctx->backend->functions->fuse(ctx->backend, &plan->tasks[first], offered);
    plan->steps[plan->step_count++] = (etude_step){.first_task = first, .tasks = taken};
    first += taken;
  }
}

typedef void operand_visitor(etude_plan *plan, int step, etude_operand *operand);

static void visit_step(etude_plan *plan, int step, operand_visitor *visit) {
  etude_task *tasks = &plan->tasks[plan->steps[step].first_task];
  for (etude_task *task = tasks; task < tasks + plan->steps[step].tasks; task++)
    for (int i = 0; i < task->inputs + task->outputs; i++)
      if (operand_of(task, i)->buffer >= 0) visit(plan, step, operand_of(task, i));
}

static void extend_lifetime(etude_plan *plan, int step, etude_operand *operand) {
  etude_buffer_plan *buffer = &plan->buffers[operand->buffer];
  buffer->last_step = buffer->needed_until = step;
}

static void begin_lifetime(etude_plan *plan, int step, etude_operand *operand) {
  etude_buffer_plan *buffer = &plan->buffers[operand->buffer];
  if (buffer->first_step == ETUDE_NO_STEP) {
    buffer->first_step = step;
    const bool within_group = buffer->last_step == step && plan->steps[step].tasks > 1;
    if (within_group && buffer->home == ETUDE_HOME_ARENA)
      buffer->home = ETUDE_HOME_NONE;
    else
      plan->events[plan->event_count++] = (etude_lifetime_event){operand->buffer, step, true};
  }
  operand->transient = buffer->home == ETUDE_HOME_NONE;
}

static void end_lifetime(etude_plan *plan, int step, etude_operand *operand) {
  const etude_buffer_plan *buffer = &plan->buffers[operand->buffer];
  if (buffer->last_step != step || operand->transient) return;
  for (int i = plan->event_count - 1; !plan->events[i].begins && plan->events[i].step == step; i--)
    if (plan->events[i].buffer == operand->buffer) return;
  plan->events[plan->event_count++] = (etude_lifetime_event){operand->buffer, step, false};
}

static void trace_lifetimes(etude_plan *plan) {
  for (int step = 0; step < plan->step_count; step++) visit_step(plan, step, extend_lifetime);
  for (int step = 0; step < plan->step_count; step++) {
    visit_step(plan, step, begin_lifetime);
    visit_step(plan, step, end_lifetime);
  }
}

etude_status etude_plan_build(etude_context *ctx, etude_plan *plan) {
  const etude_tape *tape = &ctx->tape;
  const etude_allocator *allocator = &ctx->allocator;
  *plan = (etude_plan){.buffer_count = (int)tape->buffers.count};
  plan->task_nodes = etude_allocate(allocator, tape->nodes.count, sizeof *plan->task_nodes);
  plan->buffers = etude_allocate(allocator, tape->buffers.count, sizeof *plan->buffers);
  if (!plan->task_nodes || !plan->buffers) return etude_out_of_memory(ctx, "a plan");

  plan->task_count = find_live_nodes(tape, plan);
  plan->tasks = etude_allocate(allocator, (size_t)plan->task_count, sizeof *plan->tasks);
  if (!plan->tasks) return etude_out_of_memory(ctx, "a plan");
  list_tasks(tape, plan);
  ETUDE_TRY(etude_plan_remake_cheap_values(ctx, plan));

  plan->steps = etude_allocate(allocator, (size_t)plan->task_count, sizeof *plan->steps);
  plan->events = etude_allocate(allocator, 2 * (size_t)plan->buffer_count, sizeof *plan->events);
  if (!plan->steps || !plan->events) return etude_out_of_memory(ctx, "a plan");
  group_tasks(ctx, plan);
  trace_lifetimes(plan);
  etude_plan_share_memory(tape, plan);
  for (etude_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    const etude_task *tasks = &plan->tasks[step->first_task];
    if (tasks->kernel == ETUDE_KERNEL_COLLECTIVE) continue;
    ETUDE_TRY(ctx->backend->functions->prepare(ctx->backend, tasks, step->tasks, &step->prepared,
                                               &step->workspace_bytes));
  }
  return etude_plan_lay_out_arena(ctx, plan);
}

void etude_plan_discard(etude_context *ctx, etude_plan *plan) {
  for (int i = 0; i < plan->step_count; i++)
    if (plan->steps[i].prepared)
      ctx->backend->functions->discard(ctx->backend, plan->steps[i].prepared);
  etude_free(&ctx->allocator, plan->tasks);
  etude_free(&ctx->allocator, plan->task_nodes);
  etude_free(&ctx->allocator, plan->steps);
  etude_free(&ctx->allocator, plan->buffers);
  etude_free(&ctx->allocator, plan->events);
}
