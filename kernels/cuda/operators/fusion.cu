/* Which element-wise tasks run as one chain.
 *
 * A task that reads an earlier one's output, element for element, joins its strand. Others begin
 * strands of their own, so that an unrelated cast between two tasks does not part them. Strands
 * share no output, and each becomes a chain. */
#include "cuda/operators/chain.cuh"

namespace etude_cuda {
namespace {

constexpr int NONE = -1;

struct strands {
  int strand_of[ETUDE_MAX_GROUP]; /* for each task, the first of its strand */
  int steps[ETUDE_MAX_GROUP], walks[ETUDE_MAX_GROUP];
};

call call_without_arguments(const etude_task &task) {
  etude_cuda_job job = {};
  call c = call_of(&job, task, {});
  c.job = nullptr;
  c.scalars = nullptr;
  return c;
}

bool is_elementwise(etude_kernel kernel) {
  return kernel == ETUDE_KERNEL_MAP || kernel == ETUDE_KERNEL_DROPOUT ||
         kernel == ETUDE_KERNEL_BATCH_NORM || kernel == ETUDE_KERNEL_BATCH_NORM_GRAD;
}

/** The earlier task that writes what this input reads. */
int writer_of(const etude_task *tasks, int reader, int input) {
  const int buffer = tasks[reader].in[input].buffer;
  for (int task = 0; buffer >= 0 && task < reader; task++)
    if (tasks[task].out[0].buffer == buffer) return task;
  return NONE;
}

/** The strand that the task belongs in, or NONE if no chain can take it. */
int find_strand(const etude_task *tasks, int task, const strands &so_far) {
  const etude_layout &y = tasks[task].out[0].layout;
  int strand = task;
  for (int input = 0; input < tasks[task].inputs; input++) {
    const int writer = writer_of(tasks, task, input);
    if (writer == NONE) continue;
    const bool is_statistic = tasks[task].kernel != ETUDE_KERNEL_MAP &&
                              input >= (tasks[task].kernel == ETUDE_KERNEL_BATCH_NORM_GRAD ? 2 : 1);
    if (is_statistic || !etude_same_placement(&tasks[task].in[input].layout, &y)) return NONE;
    if (strand != task && strand != so_far.strand_of[writer]) return NONE;
    strand = so_far.strand_of[writer];
  }
  return strand;
}

/** Returns how many tasks it has placed, up to the last that joined another. */
int find_strands(const etude_task *tasks, int count, strands &found) {
  int placed = 1;
  for (int task = 0; task < count && is_elementwise(tasks[task].kernel); task++) {
    const call c = call_without_arguments(tasks[task]);
    if (computing_of(c) != computing::FLOAT || !etude_is_dense(c.out[0].layout)) break;
    const int strand = find_strand(tasks, task, found);
    if (strand == NONE) break;
    found.strand_of[task] = strand;
    found.walks[strand] += walks_needed(c);
    if (++found.steps[strand] > MOST_STEPS || found.walks[strand] > MOST_WALKS) break;
    if (strand == 0) placed = task + 1;
  }
  return placed;
}

int next_in_strand(const int *strand_of, int task, int count) {
  for (int later = task + 1; later < count; later++)
    if (strand_of[later] == strand_of[task]) return later;
  return NONE;
}

/* A transient that only the next step reads stays in registers. Any other is kept in workspace. */
char *place_output(etude_cuda_job *job, const etude_task *tasks, int count, int task, int next) {
  const etude_layout &y = tasks[task].out[0].layout;
  for (int reader = task + 1; reader < count; reader++)
    for (int input = 0; reader != next && input < tasks[reader].inputs; input++)
      if (writer_of(tasks, reader, input) == task)
        return take_array(job, y.dtype, etude_numel(&y)).address;
  return nullptr;
}

void queue_strand(etude_cuda_job *job, const etude_task *tasks, const etude_arguments *arguments,
                  int count, const int *strand_of, int first) {
  chain program = {};
  char *outputs[ETUDE_MAX_GROUP] = {};
  for (int task = first, last = NONE; task != NONE;) {
    const int next = next_in_strand(strand_of, task, count);
    call c = call_of(job, tasks[task], arguments[task]);
    if (tasks[task].out[0].transient)
      c.out[0].address = place_output(job, tasks, count, task, next);
    outputs[task] = c.out[0].address;

    unsigned carried = 0;
    for (int input = 0; input < tasks[task].inputs; input++) {
      const int writer = writer_of(tasks, task, input);
      if (writer == NONE) continue;
      carried |= unsigned(writer == last) << input;
      c.in[input].address = outputs[writer];
    }
    add_step(program, c, carried);
    last = task;
    task = next;
  }
  queue_chain(job, program, computing::FLOAT);
}

} // namespace

void elementwise_group(etude_cuda_job *job, const etude_task *tasks,
                       const etude_arguments *arguments, int count) {
  strands found = {};
  for (int task = 0; task < count; task++) found.strand_of[task] = find_strand(tasks, task, found);
  for (int task = 0; task < count; task++)
    if (found.strand_of[task] == task)
      queue_strand(job, tasks, arguments, count, found.strand_of, task);
}

} // namespace etude_cuda

int etude_cuda_fuse(const etude_task *tasks, int count) {
  etude_cuda::strands found = {};
  return etude_cuda::find_strands(tasks, count, found);
}
