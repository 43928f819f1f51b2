/* When work is worth the threads, and how a range of it is shared among them. */
#ifndef ETUDE_CPU_SPLIT_H
#define ETUDE_CPU_SPLIT_H

#include "cpu/stage.h"

/** Shorter work stays on the calling thread: handing it over, and its data with it, costs more. */
enum { ETUDE_SHARED_NANOSECONDS = 40000 };

/** For how many threads sums are cut. That decides their rounding, so it is fixed in deterministic
 *  mode. Whatever else can affect a result's bits must depend on this, never on the threads. */
int etude_ways(const etude_cpu *cpu);

/** Whether cutting by rows leaves the busiest thread within a quarter of an even share. */
bool etude_shares_evenly(int64_t rows, int64_t threads);

/** The steps in which a stage's rows are cut into lanes: samples, if they go round, so that it can
 *  join stages that need whole ones. Returns how many steps there are. */
int64_t etude_lane_steps(const etude_cpu *cpu, const etude_stage *stage);

int etude_count_lanes(const etude_cpu *cpu, const etude_stage *stage);

/** Makes a stage whose time is set stream by images, slicing these operands. If its images would
 *  not go round, its rows are their lines instead, and it slices nothing. */
void etude_stream_images_or_lines(const etude_cpu *cpu, etude_stage *stage, int64_t images,
                                  int64_t lines, unsigned inputs, unsigned outputs);

/** The lines of a tile of such a stage, counted from where its operands point. */
static inline etude_tile etude_lines_of(const etude_stage *stage, etude_tile tile, int64_t lines) {
  if (!stage->sliced_in[0]) return tile;
  tile.first = 0;
  tile.rows *= lines;
  return tile;
}

/** How many parts to cut work into: 1, or a multiple of the thread count. */
int64_t etude_count_parts(const etude_cpu *cpu, double nanoseconds);

typedef void etude_range(const etude_stage_call *call, int64_t first, int64_t count);

void etude_split_on_threads(const etude_stage_call *call, int64_t count, int64_t grain,
                            etude_range *range);

/** For a `finish` that merges `count` items of every lane, each in about so many nanoseconds. */
void etude_split_merging(const etude_stage_call *call, int64_t count, double nanoseconds_each,
                         etude_range *range);

/** Does items 0 to `count` - 1, in ranges that start at multiples of `grain`. */
static inline void etude_split(const etude_stage_call *call, int64_t count, int64_t grain,
                               etude_range *range) {
  if (call->stage->nanoseconds < ETUDE_SHARED_NANOSECONDS)
    range(call, 0, count);
  else
    etude_split_on_threads(call, count, grain, range);
}

#endif
