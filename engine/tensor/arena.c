/* Lays out the arena by playing the plan's lifetimes through a best-fit allocator. */
#include "tensor/context.h"
#include "tensor/plan.h"

#include <string.h>

typedef struct hole {
  size_t start, end;
} hole;

/* The holes are sorted and never touch. The last has no end. */
typedef struct free_space {
  hole *holes;
  size_t count;
  size_t peak;
} free_space;

static void remove_hole(free_space *space, size_t index) {
  space->count--;
  memmove(&space->holes[index], &space->holes[index + 1], (space->count - index) * sizeof(hole));
}

static size_t take(free_space *space, size_t bytes) {
  if (bytes == 0) return 0;
  bytes = etude_round_up(bytes, ETUDE_DEVICE_ALIGNMENT);
  size_t best = space->count - 1;
  for (size_t i = 0; i + 1 < space->count; i++) {
    const size_t room = space->holes[i].end - space->holes[i].start;
    if (room >= bytes && room < space->holes[best].end - space->holes[best].start) best = i;
  }

  const size_t offset = space->holes[best].start;
  space->holes[best].start += bytes;
  if (offset + bytes > space->peak) space->peak = offset + bytes;
  if (space->holes[best].start == space->holes[best].end) remove_hole(space, best);
  return offset;
}

static void give_back(free_space *space, size_t offset, size_t bytes) {
  if (bytes == 0) return;
  const hole freed = {offset, offset + etude_round_up(bytes, ETUDE_DEVICE_ALIGNMENT)};
  hole *holes = space->holes;
  size_t next = 0;
  while (holes[next].start < freed.end) next++;

  if (holes[next].start == freed.end) {
    holes[next].start = freed.start;
  } else {
    memmove(&holes[next + 1], &holes[next], (space->count++ - next) * sizeof(hole));
    holes[next] = freed;
  }
  if (next > 0 && holes[next - 1].end == freed.start) {
    holes[next - 1].end = holes[next].end;
    remove_hole(space, next);
  }
}

/* The buffer whose place a temporary has taken over, or else itself. */
static const etude_buffer_plan *first_in_place(const etude_plan *plan,
                                               const etude_buffer_plan *buffer) {
  const bool is_heir =
      buffer->host != ETUDE_NO_HOST && plan->buffers[buffer->host].home == ETUDE_HOME_ARENA;
  return is_heir ? &plan->buffers[buffer->host] : buffer;
}

/* Plays the events of one kind at one step, and returns the index of the next event. */
static int play(etude_plan *plan, free_space *space, int next, int step, bool begins) {
  for (; next < plan->event_count; next++) {
    const etude_lifetime_event *event = &plan->events[next];
    if (event->step != step || event->begins != begins) break;
    etude_buffer_plan *buffer = &plan->buffers[event->buffer];
    const etude_buffer_plan *owner = first_in_place(plan, buffer);
    if (buffer->home != ETUDE_HOME_ARENA || owner->host != ETUDE_NO_HOST) continue;

    if (begins && owner == buffer) buffer->offset = take(space, buffer->bytes);
    if (!begins && owner->needed_until == step) give_back(space, owner->offset, owner->bytes);
  }
  return next;
}

etude_status etude_plan_lay_out_arena(etude_context *ctx, etude_plan *plan) {
  /* Each block in use parts at most two holes; a step adds one block, its workspace. */
  const size_t most_holes = (size_t)plan->buffer_count + 3;
  free_space space = {etude_allocate(&ctx->allocator, most_holes, sizeof(hole)), 1, 0};
  if (!space.holes) return etude_out_of_memory(ctx, "a plan");
  space.holes[0] = (hole){0, SIZE_MAX};

  int next = 0;
  for (int index = 0; index < plan->step_count; index++) {
    etude_step *step = &plan->steps[index];
    next = play(plan, &space, next, index, true);
    step->workspace_offset = take(&space, step->workspace_bytes);
    give_back(&space, step->workspace_offset, step->workspace_bytes);
    next = play(plan, &space, next, index, false);
  }
  plan->arena_bytes = space.peak;
  etude_free(&ctx->allocator, space.holes);
  return ETUDE_OK;
}
