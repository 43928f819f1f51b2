#include "support/deferred_backend.h"

#include "base/host_memory.h"
#include "reference/host_device.h"
#include "reference/reference.h"

#include <string.h>
#include <sys/mman.h>

enum { RUBBISH = 0xFF /* a NaN in every float type */ };
enum { SLOTS = ETUDE_MAX_INPUTS + ETUDE_MAX_OUTPUTS /* a task's inputs, then its outputs */ };

/** The caller sees `address`, where nothing can be read or written; the data is in `memory`. */
typedef struct block {
  char *address, *memory;
  size_t bytes;
} block;

struct etude_prepared {
  const etude_task *originals;
  size_t workspace_bytes;
  int count;
  struct member {
    etude_task task;
    size_t workspace_offsets[SLOTS]; /* of the transient operands */
  } members[];
};

/** Something in the stream. Its addresses are those of the real memory. */
typedef struct command {
  enum { UPLOAD, SPOIL, RUN, RELEASE, DISCARD } kind;
  block target;
  void *owned; /* the bytes to upload, or the group to discard */
  const etude_task *task;
  etude_arguments arguments;
} command;

typedef struct deferred {
  etude_host_device host;
  ETUDE_LIST(block) blocks;
  ETUDE_LIST(command) stream;
  etude_error breach; /* the first one, or empty */
} deferred;

/* The stream is no part of what a caller's allocator caps or counts. */
static const etude_allocator *const own_memory = &etude_system_allocator;

ETUDE_PRINTF(2, 3) static void complain(deferred *device, const char *format, ...) {
  if (device->breach.message[0]) return;
  va_list arguments;
  va_start(arguments, format);
  etude_explain_list(&device->breach, format, arguments);
  va_end(arguments);
}

static etude_status verdict(const deferred *device) {
  if (!device->breach.message[0]) return ETUDE_OK;
  return etude_fail(device->host.error, ETUDE_ERR_DEVICE, "deferred: %s", device->breach.message);
}

static void execute(deferred *device, const command *next) {
  const block *target = &next->target;
  if (next->kind == UPLOAD) memcpy(target->memory, next->owned, target->bytes);
  if (next->kind == SPOIL) memset(target->memory, RUBBISH, target->bytes);
  if (next->kind == RUN) etude_reference_run(next->task, &next->arguments, &device->host.fault);
  if (next->kind == RELEASE) {
    etude_host_release(device->host.allocator, target->memory, target->bytes);
    (void)munmap(target->address, target->bytes + 1);
  }
  etude_free(next->kind == DISCARD ? device->host.allocator : own_memory, next->owned);
}

static void drain(deferred *device) {
  for (size_t i = 0; i < device->stream.count; i++) execute(device, &device->stream.items[i]);
  device->stream.count = 0;
}

static void enqueue(deferred *device, command next) {
  if (ETUDE_RESERVE(own_memory, &device->stream, 1)) {
    device->stream.items[device->stream.count++] = next;
    return;
  }
  drain(device);
  execute(device, &next);
}

/* Gives NULL unless the whole range lies in one live block. */
static char *real_memory(const deferred *device, const void *address, size_t bytes) {
  for (size_t i = 0; i < device->blocks.count; i++) {
    const block *live = &device->blocks.items[i];
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)live->address;
    if (offset <= live->bytes && bytes <= live->bytes - offset) return live->memory + offset;
  }
  return NULL;
}

static void close_device(etude_backend *backend) {
  deferred *device = (deferred *)backend;
  drain(device);
  etude_free(own_memory, device->blocks.items);
  etude_free(own_memory, device->stream.items);
  etude_free(device->host.allocator, device);
}

static void *allocate(etude_backend *backend, size_t bytes) {
  deferred *device = (deferred *)backend;
  if (!ETUDE_RESERVE(own_memory, &device->blocks, 1)) return NULL;
  char *memory = etude_host_device_allocate(backend, bytes);
  if (!memory && device->stream.count) {
    drain(device); /* it may hold releases */
    memory = etude_host_device_allocate(backend, bytes);
  }
  if (!memory) return NULL;

  /* The extra byte keeps one block's end from being the next one's start. */
  char *address = mmap(NULL, bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    etude_host_device_release(backend, memory, bytes);
    return NULL;
  }
  memset(memory, RUBBISH, bytes);
  device->blocks.items[device->blocks.count++] = (block){address, memory, bytes};
  return address;
}

static void release(etude_backend *backend, void *address, size_t bytes) {
  deferred *device = (deferred *)backend;
  for (size_t i = 0; i < device->blocks.count; i++) {
    const block live = device->blocks.items[i];
    if (live.address != address) continue;
    if (live.bytes != bytes)
      complain(device, "a block of %zu bytes was released as one of %zu", live.bytes, bytes);
    device->blocks.items[i] = device->blocks.items[--device->blocks.count];
    enqueue(device, (command){.kind = RELEASE, .target = live});
    return;
  }
  complain(device, "%p was released, but is not the start of a live block", address);
}

static etude_status upload(etude_backend *backend, void *address, const void *host, size_t bytes) {
  deferred *device = (deferred *)backend;
  ETUDE_TRY(verdict(device));
  if (!bytes) return ETUDE_OK;
  const block target = {.memory = real_memory(device, address, bytes), .bytes = bytes};
  if (!target.memory) {
    complain(device, "an upload of %zu bytes leaves the live blocks", bytes);
    return verdict(device);
  }

  void *copy = etude_allocate(own_memory, bytes, 1);
  if (!copy) return etude_fail(device->host.error, ETUDE_ERR_MEMORY, "out of memory for an upload");
  memcpy(copy, host, bytes);
  enqueue(device, (command){.kind = UPLOAD, .target = target, .owned = copy});
  return ETUDE_OK;
}

static etude_status download(etude_backend *backend, void *host, const void *address,
                             size_t bytes) {
  deferred *device = (deferred *)backend;
  drain(device);
  const char *memory = real_memory(device, address, bytes);
  if (memory && bytes) memcpy(host, memory, bytes);
  if (!memory && bytes) complain(device, "a download of %zu bytes leaves the live blocks", bytes);
  return verdict(device);
}

static etude_status wait_for_stream(etude_backend *backend, etude_fault *fault) {
  deferred *device = (deferred *)backend;
  drain(device);
  ETUDE_TRY(etude_host_device_wait(backend, fault));
  return verdict(device);
}

static const etude_operand *operand_in(const etude_task *task, int slot) {
  static const etude_operand absent = {.buffer = ETUDE_ABSENT};
  if (slot < ETUDE_MAX_INPUTS) return slot < task->inputs ? &task->in[slot] : &absent;
  return slot - ETUDE_MAX_INPUTS < task->outputs ? &task->out[slot - ETUDE_MAX_INPUTS] : &absent;
}

/* The bytes from an operand's first element to the end of its last. */
static size_t extent(const etude_operand *operand) {
  const etude_layout *layout = &operand->layout;
  if (operand->buffer < 0 || etude_numel(layout) == 0) return 0;
  int64_t last = 0;
  for (int axis = 0; axis < layout->rank; axis++)
    last += (layout->shape[axis] - 1) * layout->strides[axis];
  return (size_t)(last + 1) * etude_dtype_bytes(layout->dtype);
}

/* Holds operand `slot` of task `at` to an earlier use of its buffer, by task `before`. */
static void check_reuse(deferred *device, const etude_task *tasks, int before, int earlier_slot,
                        int at, int slot) {
  const etude_operand *earlier = operand_in(&tasks[before], earlier_slot);
  const etude_operand *operand = operand_in(&tasks[at], slot);
  if (earlier->transient != operand->transient)
    complain(device, "buffer %d is transient in only some of its uses", operand->buffer);
  else if (slot >= ETUDE_MAX_INPUTS)
    complain(device, "task %d of a group updates buffer %d in place", at, operand->buffer);
  else if (earlier_slot >= ETUDE_MAX_INPUTS && extent(earlier) != extent(operand))
    complain(device, "task %d of a group reads %zu bytes of buffer %d, where task %d wrote %zu", at,
             extent(operand), operand->buffer, before, extent(earlier));
}

static void check_group(deferred *device, const etude_task *tasks, int count) {
  if (count < 1 || count > ETUDE_MAX_GROUP) complain(device, "a group has %d tasks", count);
  for (int use = 0; count > 1 && use < count * SLOTS; use++) {
    const etude_task *task = &tasks[use / SLOTS];
    const int buffer = operand_in(task, use % SLOTS)->buffer;
    if (task->kernel == ETUDE_KERNEL_SGD || task->kernel == ETUDE_KERNEL_ADAM ||
        task->kernel == ETUDE_KERNEL_RMSPROP || task->kernel == ETUDE_KERNEL_RUNNING_MOMENTS)
      complain(device, "task %d of a group updates memory in place", use / SLOTS);
    for (int earlier = 0; buffer >= 0 && earlier < use; earlier++)
      if (operand_in(&tasks[earlier / SLOTS], earlier % SLOTS)->buffer == buffer)
        check_reuse(device, tasks, earlier / SLOTS, earlier % SLOTS, use / SLOTS, use % SLOTS);
  }
}

static int fuse(etude_backend *backend, const etude_task *tasks, int count) {
  check_group((deferred *)backend, tasks, count);
  return count;
}

static size_t place_transient(deferred *device, etude_prepared *group, int at, int slot) {
  const etude_operand *operand = operand_in(&group->members[at].task, slot);
  if (group->count == 1) complain(device, "a group of one has a transient operand");
  if (slot >= ETUDE_MAX_INPUTS) {
    const size_t offset = group->workspace_bytes;
    group->workspace_bytes += etude_round_up(extent(operand), ETUDE_DEVICE_ALIGNMENT);
    return offset;
  }
  for (const struct member *writer = group->members; writer < group->members + at; writer++)
    for (int output = ETUDE_MAX_INPUTS; output < SLOTS; output++)
      if (operand_in(&writer->task, output)->buffer == operand->buffer)
        return writer->workspace_offsets[output];
  complain(device, "task %d reads transient buffer %d before it is written", at, operand->buffer);
  return 0;
}

static etude_status prepare(etude_backend *backend, const etude_task *tasks, int count,
                            etude_prepared **out, size_t *workspace_bytes) {
  deferred *device = (deferred *)backend;
  check_group(device, tasks, count);
  ETUDE_TRY(verdict(device));
  etude_prepared *group = etude_allocate(device->host.allocator, 1,
                                         sizeof *group + (size_t)count * sizeof(struct member));
  if (!group) return etude_fail(device->host.error, ETUDE_ERR_MEMORY, "out of memory for a group");

  group->originals = tasks;
  group->count = count;
  group->workspace_bytes = ETUDE_DEVICE_ALIGNMENT; /* so that every launch has one to spoil */
  for (int at = 0; at < count; at++) {
    memcpy(&group->members[at].task, &tasks[at], sizeof *tasks);
    for (int slot = 0; slot < SLOTS; slot++)
      if (operand_in(&tasks[at], slot)->transient)
        group->members[at].workspace_offsets[slot] = place_transient(device, group, at, slot);
  }

  const etude_status status = verdict(device);
  if (status) {
    etude_free(device->host.allocator, group);
    return status;
  }
  *out = group;
  *workspace_bytes = group->workspace_bytes;
  return ETUDE_OK;
}

static void check_tasks_live_on(deferred *device, const etude_prepared *group) {
  for (int at = 0; at < group->count; at++) {
    const void *copy = &group->members[at].task;
    if (memcmp(copy, (const void *)&group->originals[at], sizeof(etude_task)) != 0)
      complain(device, "task %d of a group changed after it was prepared", at);
  }
}

static void discard(etude_backend *backend, etude_prepared *prepared) {
  check_tasks_live_on((deferred *)backend, prepared);
  enqueue((deferred *)backend, (command){.kind = DISCARD, .owned = prepared});
}

/* Finds the real memory of one operand. */
static char *bind(deferred *device, const struct member *member, int slot, const void *address,
                  const block *workspace) {
  const etude_operand *operand = operand_in(&member->task, slot);
  const size_t bytes = extent(operand);
  const char *problem = NULL;
  char *memory = NULL;
  if (operand->buffer < 0 || operand->transient) {
    if (address) problem = "should have no address";
    if (operand->transient) memory = workspace->memory + member->workspace_offsets[slot];
  } else if (bytes) {
    memory = real_memory(device, address, bytes);
    const uintptr_t start = (uintptr_t)address;
    const uintptr_t spoilt = (uintptr_t)workspace->address;
    if (start % etude_dtype_bytes(operand->layout.dtype)) problem = "is misaligned";
    if (start < spoilt + workspace->bytes && spoilt < start + bytes)
      problem = "overlaps the workspace";
    if (!memory) problem = "leaves the live blocks";
  }
  if (problem)
    complain(device, "%s %d of kernel %d, %s, %s", slot < ETUDE_MAX_INPUTS ? "input" : "output",
             slot % ETUDE_MAX_INPUTS, (int)member->task.kernel,
             etude_describe(&operand->layout).text, problem);
  return memory;
}

static etude_status launch(etude_backend *backend, etude_prepared *prepared,
                           const etude_arguments *arguments, void *workspace) {
  deferred *device = (deferred *)backend;
  const size_t bytes = prepared->workspace_bytes;
  const block scratch = {workspace, real_memory(device, workspace, bytes), bytes};
  if (!scratch.memory || (uintptr_t)workspace % ETUDE_DEVICE_ALIGNMENT) {
    complain(device, "a workspace of %zu bytes is misaligned or leaves the live blocks", bytes);
    return verdict(device);
  }
  check_tasks_live_on(device, prepared);
  ETUDE_TRY(verdict(device));

  enqueue(device, (command){.kind = SPOIL, .target = scratch});
  for (int at = 0; at < prepared->count; at++) {
    const struct member *member = &prepared->members[at];
    etude_arguments real = arguments[at];
    for (int i = 0; i < ETUDE_MAX_INPUTS; i++)
      real.in[i] = bind(device, member, i, real.in[i], &scratch);
    for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++)
      real.out[i] = bind(device, member, ETUDE_MAX_INPUTS + i, real.out[i], &scratch);
    ETUDE_TRY(verdict(device));
    enqueue(device, (command){.kind = RUN, .task = &member->task, .arguments = real});
  }
  return ETUDE_OK;
}

static const etude_backend_functions functions = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .wait = wait_for_stream,
    .fuse = fuse,
    .prepare = prepare,
    .discard = discard,
    .launch = launch,
};

etude_status etude_deferred_open(const etude_backend_options *options, etude_backend **out) {
  deferred *device = etude_allocate(options->allocator, 1, sizeof *device);
  if (!device)
    return etude_fail(options->error, ETUDE_ERR_MEMORY, "out of memory for the deferred back end");
  device->host = etude_host_device_new(&functions, "deferred", options);
  device->host.backend.shares_host_memory = false;
  *out = &device->host.backend;
  return ETUDE_OK;
}
