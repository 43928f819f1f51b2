#include "cpu/vector/products/blocked/operands.h"

#include "cpu/vector/lanes.h"

/** While a row is packed, the one this far ahead is fetched. */
enum { ROWS_AHEAD = 6 };

/** The pixel that a row's first tap reads. */
typedef struct window_corner {
  int64_t image, top, left;
} window_corner;

static window_corner corner_of(const image_windows *windows, int64_t row) {
  const window_axis *height = &windows->height;
  const window_axis *width = &windows->width;
  const int64_t line = row / width->positions;
  return (window_corner){line / height->positions,
                         height->start + line % height->positions * height->stride,
                         width->start + row % width->positions * width->stride};
}

static int64_t offset_of(const image_windows *windows, window_corner pixel) {
  return pixel.image * windows->image_step + pixel.top * windows->height.step +
         pixel.left * windows->width.step;
}

int64_t ETUDE_ISA_NAME(row_offset)(const block_operand *operand, int64_t row) {
  if (!operand->windows.channels) return row * operand->row_stride;
  return offset_of(&operand->windows, corner_of(&operand->windows, row));
}

/** A column of the windows. */
typedef struct window_place {
  int64_t down, across, channel;
} window_place;

static window_place place_of(const image_windows *windows, int64_t column) {
  const int64_t tap = column / windows->channels;
  return (window_place){tap / windows->width.taps, tap % windows->width.taps,
                        column % windows->channels};
}

static window_corner pixel_at(const image_windows *windows, window_corner corner, window_place at) {
  corner.top += at.down * windows->height.dilation;
  corner.left += at.across * windows->width.dilation;
  return corner;
}

ETUDE_INLINE void copy_run(float *to, const float *from, int64_t count) {
  FOR_EACH_VECTOR(count, store(to + at, load_lanes(from + at, lanes)));
}

static void copy_window(float *to, const block_operand *from, window_corner corner, window_place at,
                        int64_t count) {
  const image_windows *windows = &from->windows;
  const window_axis *width = &windows->width;
  const bool taps_touch = width->dilation * width->step == windows->channels;
  while (count > 0) {
    const window_corner pixel = pixel_at(windows, corner, at);
    const bool inside = pixel.top >= 0 && pixel.top < windows->height.pixels && pixel.left >= 0 &&
                        pixel.left < width->pixels;
    const int64_t taps =
        inside && taps_touch ? etude_least(width->taps - at.across, width->pixels - pixel.left) : 1;
    const int64_t length = etude_least(taps * windows->channels - at.channel, count);
    if (inside) {
      copy_run(to, from->first + offset_of(windows, pixel) + at.channel, length);
    } else {
      for (int64_t i = 0; i < length; i += LANES) store(to + i, (floats){0});
    }
    to += length;
    count -= length;
    at = (window_place){at.down, at.across + taps, 0};
    if (at.across == width->taps) at = (window_place){at.down + 1, 0, 0};
  }
}

static strided_matrix plain_block(const block_operand *from, index_range rows,
                                  index_range columns) {
  const int64_t offset = rows.first * from->row_stride + columns.first * from->column_stride;
  return (strided_matrix){from->first + offset, rows.count, columns.count, from->row_stride,
                          from->column_stride};
}

upcoming_runs ETUDE_ISA_NAME(runs_of)(const block_operand *operand, index_range rows,
                                      index_range columns) {
  const image_windows *windows = &operand->windows;
  if (rows.count <= 0 || columns.count <= 0) return (upcoming_runs){0};
  int64_t offset = rows.first * operand->row_stride + columns.first * operand->column_stride;
  upcoming_runs runs = {0, rows.count, columns.count, operand->row_stride};
  if (lies_by_columns(operand)) {
    runs = (upcoming_runs){0, columns.count, rows.count, operand->column_stride};
  } else if (windows->channels) {
    const window_place at = place_of(windows, columns.first);
    offset = offset_of(windows, pixel_at(windows, corner_of(windows, rows.first), at)) + at.channel;
    runs.bytes = etude_least(columns.count, windows->width.taps * windows->channels);
    runs.step = windows->width.stride * windows->width.step;
  }
  const int64_t size = sizeof(float);
  return (upcoming_runs){(uintptr_t)operand->first + (uintptr_t)(offset * size), runs.count,
                         runs.bytes * size, runs.step * size};
}

static void prefetch_block(const block_operand *operand, index_range rows, index_range columns) {
  upcoming_runs runs = ETUDE_ISA_NAME(runs_of)(operand, rows, columns);
  prefetch_runs(&runs, runs.count);
}

/* Columns that lie far apart crowd each other out of the second cache, even once prefetched. */
static void transpose_block(float *to, int64_t stride, const block_operand *from, index_range rows,
                            index_range columns) {
  enum { WIDTH = 16 };
  for (int64_t done = 0; done < columns.count; done += WIDTH) {
    const int64_t first = columns.first + done;
    const int64_t left = columns.count - done;
    prefetch_block(from, rows, (index_range){first + WIDTH, etude_least(WIDTH, left - WIDTH)});
    const strided_matrix block =
        plain_block(from, rows, (index_range){first, etude_least(WIDTH, left)});
    ETUDE_ISA_NAME(copy_matrix)(to + done, stride, &block);
  }
}

void ETUDE_ISA_NAME(copy_block)(float *to, int64_t stride, const block_operand *from,
                                index_range rows, index_range columns) {
  if (columns.count == 0) return;
  if (from->windows.channels) {
    const window_place first = place_of(&from->windows, columns.first);
    for (int64_t i = 0; i < rows.count; i++)
      copy_window(to + i * stride, from, corner_of(&from->windows, rows.first + i), first,
                  columns.count);
  } else if (lies_by_columns(from)) {
    transpose_block(to, stride, from, rows, columns);
  } else {
    const strided_matrix block = plain_block(from, rows, columns);
    for (int64_t i = 0; i < rows.count; i++)
      copy_run(to + i * stride, block.first + i * block.row_stride, columns.count);
  }
}

static void pack_by_columns(float *to, int64_t panel_floats, const block_operand *from,
                            index_range rows, index_range columns) {
  const int64_t end = columns.first + columns.count;
  for (int64_t first = columns.first; first < end; first += PANEL, to += panel_floats) {
    const int64_t next = first + PANEL;
    prefetch_block(from, rows, (index_range){next, etude_least(PANEL, end - next)});
    const strided_matrix panel =
        plain_block(from, rows, (index_range){first, etude_least(PANEL, end - first)});
    ETUDE_ISA_NAME(pack)(to, &panel);
  }
}

/** Deals row `row` of a block out to its panels. */
static void deal_row(float *to, int64_t panel_floats, int64_t row, const float *from,
                     int64_t columns) {
  for (; columns >= PANEL; columns -= PANEL, from += PANEL, to += panel_floats)
    for (int at = 0; at < PANEL; at += LANES) store(to + row * PANEL + at, load(from + at));
  if (columns) copy_run(to + row * whole_vectors(columns), from, columns);
}

void ETUDE_ISA_NAME(pack_block)(float *to, int64_t panel_floats, const block_operand *from,
                                index_range rows, index_range columns, float *line) {
  if (rows.count == 0) return;
  if (lies_by_columns(from)) {
    pack_by_columns(to, panel_floats, from, rows, columns);
    return;
  }
  for (int64_t i = 0; i < rows.count; i++) {
    const index_range row = {rows.first + i, 1};
    if (i + ROWS_AHEAD < rows.count)
      prefetch_block(from, (index_range){row.first + ROWS_AHEAD, 1}, columns);
    const float *source = line;
    if (from->windows.channels)
      ETUDE_ISA_NAME(copy_block)(line, 0, from, row, columns);
    else
      source = plain_block(from, row, columns).first;
    deal_row(to, panel_floats, i, source, columns.count);
  }
}
