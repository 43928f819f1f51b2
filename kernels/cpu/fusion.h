/* Which stages may stream together, whether it pays, and in tiles of what size. */
#ifndef ETUDE_CPU_FUSION_H
#define ETUDE_CPU_FUSION_H

#include "cpu/stage.h"

/** The back end's `fuse`. */
int etude_cpu_fuse(etude_cpu *cpu, etude_stage_planner *plan, const etude_task *tasks, int count);

typedef struct etude_tiling {
  double nanoseconds;
  int64_t rows;     /* in a tile, at most */
  int64_t multiple; /* of rows, that every stage finds efficient */
  bool pays;
} etude_tiling;

/** A group has the rows of its coarsest stage, and its tiles are counted in those. */
int64_t etude_group_rows(const etude_stage *stages, int count);

/** For stages that stream together. */
etude_tiling etude_choose_tiling(const etude_cpu *cpu, const etude_stage *stages, int count);

/** From the start of one row to the start of the next. */
static inline size_t etude_row_bytes(const etude_operand *operand) {
  return (size_t)operand->layout.strides[0] * etude_dtype_bytes(operand->layout.dtype);
}

/** From the first element to the end of the last, over the axes from `axis` on. */
size_t etude_span_bytes(const etude_layout *layout, int axis);

#endif
