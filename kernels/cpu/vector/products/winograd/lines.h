/* The transforms along one axis. They evaluate polynomials at 0, +-NEAR, +-FAR and infinity. These
 * points lose fewer digits than the usual +-1 and +-2, and are exact in binary. */
#ifndef ETUDE_CPU_WINOGRAD_LINES_H
#define ETUDE_CPU_WINOGRAD_LINES_H

#include "cpu/vector/simd.h"

#define NEAR 0.625F
#define FAR 1.5F
#define NEAR_2 (NEAR * NEAR)
#define FAR_2 (FAR * FAR)

/* One over the product of a point's distances from the other finite ones. */
#define ZERO_SCALE (1 / (NEAR_2 * FAR_2))
#define NEAR_SCALE (1 / (2 * NEAR_2 * (NEAR_2 - FAR_2)))
#define FAR_SCALE (1 / (2 * FAR_2 * (FAR_2 - NEAR_2)))

/** As many as a transform takes or gives. */
typedef struct line {
  floats at[6];
} line;

ETUDE_INLINE floats plus_times(floats sum, float factor, floats term) {
  return multiply_add(splat(factor), term, sum);
}

/** Six pixels of the source to the six points. */
ETUDE_INLINE line source_line(line x) {
  const floats near_even = plus_times(x.at[4], -FAR_2, x.at[2]);
  const floats near_odd = plus_times(x.at[3], -FAR_2, x.at[1]);
  const floats far_even = plus_times(x.at[4], -NEAR_2, x.at[2]);
  const floats far_odd = plus_times(x.at[3], -NEAR_2, x.at[1]);
  return (line){{
      plus_times(near_even, -NEAR_2, plus_times(x.at[2], -FAR_2, x.at[0])),
      plus_times(near_even, NEAR, near_odd),
      plus_times(near_even, -NEAR, near_odd),
      plus_times(far_even, FAR, far_odd),
      plus_times(far_even, -FAR, far_odd),
      plus_times(plus_times(x.at[5], -FAR_2, x.at[3]), -NEAR_2, near_odd),
  }};
}

/** The six points to four pixels of the target. */
ETUDE_INLINE line target_line(line m) {
  const floats near_even = m.at[1] + m.at[2];
  const floats near_odd = (m.at[1] - m.at[2]) * NEAR;
  const floats far_even = m.at[3] + m.at[4];
  const floats far_odd = (m.at[3] - m.at[4]) * FAR;
  return (line){{
      m.at[0] + near_even + far_even,
      near_odd + far_odd,
      plus_times(near_even * NEAR_2, FAR_2, far_even),
      plus_times(plus_times(m.at[5], NEAR_2, near_odd), FAR_2, far_odd),
  }};
}

/** The transpose of that. */
ETUDE_INLINE line gradient_line(line dy) {
  const floats near_even = plus_times(dy.at[0], NEAR_2, dy.at[2]);
  const floats near_odd = plus_times(dy.at[1], NEAR_2, dy.at[3]);
  const floats far_even = plus_times(dy.at[0], FAR_2, dy.at[2]);
  const floats far_odd = plus_times(dy.at[1], FAR_2, dy.at[3]);
  return (line){{
      dy.at[0],
      plus_times(near_even, NEAR, near_odd),
      plus_times(near_even, -NEAR, near_odd),
      plus_times(far_even, FAR, far_odd),
      plus_times(far_even, -FAR, far_odd),
      dy.at[3],
  }};
}

/** Three taps to the six points. */
ETUDE_INLINE line weight_line(line w) {
  const floats near_even = plus_times(w.at[0], NEAR_2, w.at[2]);
  const floats far_even = plus_times(w.at[0], FAR_2, w.at[2]);
  return (line){{
      w.at[0] * ZERO_SCALE,
      plus_times(near_even, NEAR, w.at[1]) * NEAR_SCALE,
      plus_times(near_even, -NEAR, w.at[1]) * NEAR_SCALE,
      plus_times(far_even, FAR, w.at[1]) * FAR_SCALE,
      plus_times(far_even, -FAR, w.at[1]) * FAR_SCALE,
      w.at[2],
  }};
}

/** The transpose of that. */
ETUDE_INLINE line tap_line(line m) {
  const floats near_even = (m.at[1] + m.at[2]) * NEAR_SCALE;
  const floats far_even = (m.at[3] + m.at[4]) * FAR_SCALE;
  return (line){{
      plus_times(near_even + far_even, ZERO_SCALE, m.at[0]),
      plus_times((m.at[1] - m.at[2]) * (NEAR * NEAR_SCALE), FAR * FAR_SCALE, m.at[3] - m.at[4]),
      plus_times(plus_times(m.at[5], NEAR_2, near_even), FAR_2, far_even),
  }};
}

ETUDE_INLINE line load_line(const float *from, int64_t step, int count) {
  line values = {{{0}}};
  UNROLLED for (int i = 0; i < count; i++) values.at[i] = load(from + i * step);
  return values;
}

ETUDE_INLINE void store_line(float *to, int64_t step, line values, int count) {
  UNROLLED for (int i = 0; i < count; i++) store(to + i * step, values.at[i]);
}

/** Between the two passes a patch lies in a square of vectors, whose rows are this far apart. */
enum { SQUARE_ROW = 6 * LANES, SQUARE_FLOATS = 6 * SQUARE_ROW };

#endif
