/* Finds temporaries a place outside the arena's own allocation: in an input that ends where they
 * begin, or in a gradient that backward has yet to write. */
#include "tensor/context.h"
#include "tensor/plan.h"

/** Less is not worth looking for a place. */
enum { LEAST_GUEST_BYTES = 256 << 10 };

/* As the catalog allows. */
static bool may_overwrite_input(etude_kernel kernel) {
  return kernel == ETUDE_KERNEL_MAP || kernel == ETUDE_KERNEL_BATCH_NORM_GRAD ||
         kernel == ETUDE_KERNEL_CROSS_ENTROPY_GRAD;
}

/* Other tasks of a group may come to the buffer at any time, so they must not use it at all. */
static bool is_read_only_in_step_with(const etude_plan *plan, const etude_step *step,
                                      const etude_task *reader, int buffer) {
  const etude_layout *result = &reader->out[0].layout;
  const etude_task *tasks = &plan->tasks[step->first_task];
  for (const etude_task *task = tasks; task < tasks + step->tasks; task++) {
    for (const etude_operand *input = task->in; input < task->in + task->inputs; input++) {
      if (input->buffer != buffer) continue;
      if (task != reader || input->layout.dtype != result->dtype) return false;
      if (!etude_same_placement(&input->layout, result)) return false;
    }
  }
  return true;
}

static void find_host_among_inputs(etude_plan *plan, int step, const etude_task *task) {
  etude_buffer_plan *result = &plan->buffers[task->out[0].buffer];
  if (result->home != ETUDE_HOME_ARENA || result->first_step != step) return;
  /* The arena frees a place when its last occupant ends, so no two may end together. */
  if (result->last_step == step) return;
  if (result->bytes < LEAST_GUEST_BYTES || !etude_spans_buffer(plan, &task->out[0])) return;
  for (int i = 0; i < task->inputs; i++) {
    const int buffer = task->in[i].buffer;
    if (buffer < 0) continue;
    const etude_buffer_plan *input = &plan->buffers[buffer];
    if (input->home != ETUDE_HOME_ARENA || input->last_step != step || input->first_step == step ||
        input->bytes != result->bytes ||
        !is_read_only_in_step_with(plan, &plan->steps[step], task, buffer))
      continue;
    result->host = input->host == ETUDE_NO_HOST ? buffer : input->host;
    plan->buffers[result->host].needed_until = result->last_step;
    return;
  }
}

static void overwrite_ending_inputs(etude_plan *plan) {
  for (int step = 0; step < plan->step_count; step++) {
    const etude_task *tasks = &plan->tasks[plan->steps[step].first_task];
    for (const etude_task *task = tasks; task < tasks + plan->steps[step].tasks; task++)
      if (may_overwrite_input(task->kernel)) find_host_among_inputs(plan, step, task);
  }
}

static int busiest_step(const etude_plan *plan) {
  size_t bytes = 0;
  size_t most = 0;
  int busiest = 0;
  for (const etude_lifetime_event *event = plan->events; event < plan->events + plan->event_count;
       event++) {
    const etude_buffer_plan *buffer = &plan->buffers[event->buffer];
    if (buffer->home != ETUDE_HOME_ARENA) continue;
    bytes = event->begins ? bytes + buffer->bytes : bytes - buffer->bytes;
    if (bytes <= most) continue;
    most = bytes;
    busiest = event->step;
  }
  return busiest;
}

/** The gradient with the least room to spare. */
static int find_lender(const etude_tape *tape, const etude_plan *plan,
                       const etude_buffer_plan *guest) {
  int best = ETUDE_NO_HOST;
  size_t least_room = SIZE_MAX;
  for (int i = 0; i < (int)tape->buffers.count; i++) {
    const etude_buffer_plan *lender = &plan->buffers[i];
    if (lender->first_step <= guest->needed_until || !etude_can_lend(tape->buffers.items[i]))
      continue;
    const size_t room = lender->bytes > lender->lent ? lender->bytes - lender->lent : 0;
    if (room < guest->bytes || room >= least_room) continue;
    best = i;
    least_room = room;
  }
  return best;
}

/* Only what is alive at the peak sets the arena's size. The earliest goes first, since it ends last
 * and has the fewest lenders to choose from. */
static void borrow_from_gradients(const etude_tape *tape, etude_plan *plan) {
  const int peak = busiest_step(plan);
  for (const etude_lifetime_event *event = plan->events;
       event < plan->events + plan->event_count && event->step <= peak; event++) {
    etude_buffer_plan *guest = &plan->buffers[event->buffer];
    if (!event->begins || guest->home != ETUDE_HOME_ARENA || guest->host != ETUDE_NO_HOST) continue;
    if (guest->bytes < LEAST_GUEST_BYTES || guest->needed_until < peak) continue;
    guest->host = find_lender(tape, plan, guest);
    if (guest->host == ETUDE_NO_HOST) continue;
    guest->offset = plan->buffers[guest->host].lent;
    plan->buffers[guest->host].lent += etude_round_up(guest->bytes, ETUDE_DEVICE_ALIGNMENT);
  }
}

void etude_plan_share_memory(const etude_tape *tape, etude_plan *plan) {
  overwrite_ending_inputs(plan);
  borrow_from_gradients(tape, plan);
}
