#include "cpu/split.h"

#include "cpu/planning.h"

/* Long work gets several parts for each thread, so that a thread that is held up delays little. */
enum { PART_NANOSECONDS = 50000, MOST_PARTS_A_THREAD = 8 };

typedef struct split_job {
  const etude_stage_call *call;
  etude_range *range;
  int64_t count, part_count;
} split_job;

int etude_ways(const etude_cpu *cpu) {
  enum { DETERMINISTIC_WAYS = 16 };
  return cpu->backend->modes.deterministic ? DETERMINISTIC_WAYS : etude_threads_count(cpu->threads);
}

bool etude_shares_evenly(int64_t rows, int64_t threads) {
  return 4 * etude_divide_up(rows, threads) * threads <= 5 * rows;
}

int64_t etude_lane_steps(const etude_cpu *cpu, const etude_stage *stage) {
  const int64_t samples = stage->rows / stage->bands;
  return etude_shares_evenly(samples, etude_ways(cpu)) ? samples : stage->rows;
}

/* With many rows each thread gets several lanes, so that one that is held up delays little. */
int etude_count_lanes(const etude_cpu *cpu, const etude_stage *stage) {
  enum { LEAST_LANE_STEPS = 8, MOST_LANES_A_WAY = 8, FEW_STEPS_A_WAY = 32 };
  const int64_t ways = etude_ways(cpu);
  const int64_t steps = etude_lane_steps(cpu, stage);
  if (ways == 1 || steps <= FEW_STEPS_A_WAY * ways)
    return (int)etude_least(etude_greatest(steps, 1), ways);
  return (int)(ways * etude_least(steps / ways / LEAST_LANE_STEPS, MOST_LANES_A_WAY));
}

void etude_stream_images_or_lines(const etude_cpu *cpu, etude_stage *stage, int64_t images,
                                  int64_t lines, unsigned inputs, unsigned outputs) {
  const bool is_shared = stage->nanoseconds >= ETUDE_SHARED_NANOSECONDS;
  if (!is_shared || lines == 1 || etude_shares_evenly(images, etude_ways(cpu)))
    etude_stage_slice(stage, images, inputs, outputs);
  else
    stage->rows = images * lines;
}

int64_t etude_count_parts(const etude_cpu *cpu, double nanoseconds) {
  const int threads = etude_threads_count(cpu->threads);
  if (threads == 1 || nanoseconds < ETUDE_SHARED_NANOSECONDS) return 1;
  const double each = nanoseconds / PART_NANOSECONDS / threads;
  if (each >= MOST_PARTS_A_THREAD) return (int64_t)threads * MOST_PARTS_A_THREAD;
  return threads * etude_greatest((int64_t)each, 1);
}

static void run_part(void *data, int64_t index, int worker) {
  (void)worker;
  const split_job *job = data;
  const int64_t first = index * job->part_count;
  job->range(job->call, first, etude_least(job->part_count, job->count - first));
}

static void split(const etude_stage_call *call, int64_t count, int64_t grain, double nanoseconds,
                  etude_range *range) {
  const int64_t parts = etude_count_parts(call->cpu, nanoseconds);
  if (parts == 1 || count <= grain) {
    range(call, 0, count);
    return;
  }
  split_job job = {call, range, count, etude_divide_up(count, parts * grain) * grain};
  etude_threads_run(call->cpu->threads, etude_divide_up(count, job.part_count), run_part, &job);
}

void etude_split_on_threads(const etude_stage_call *call, int64_t count, int64_t grain,
                            etude_range *range) {
  split(call, count, grain, call->stage->nanoseconds, range);
}

void etude_split_merging(const etude_stage_call *call, int64_t count, double nanoseconds_each,
                         etude_range *range) {
  enum { GRAIN = 16 };
  split(call, count, GRAIN, nanoseconds_each * (double)count * (call->lanes - 1), range);
}
