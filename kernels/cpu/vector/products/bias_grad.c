#include "cpu/vector/products/bias_grad.h"

#include "cpu/vector/products/channel_blocks.h"
#include "cpu/vector/products/sizes.h"

enum {
  /** So many pixels are summed from zero and then added, which keeps a long sum accurate. */
  STRETCH = 256,
  PART_CHANNELS = 32,
};

ETUDE_INLINE void add_stretch(float *sums, const float *dy, int64_t pixels, int64_t stride,
                              block part) {
  floats stretch[MOST_VECTORS];
  FOR_EACH_SUM(v, part) stretch[v] = splat(0);
  for (int64_t i = 0; i < pixels; i++)
    FOR_EACH_SUM(v, part) stretch[v] += load_lanes(dy + i * stride + v * LANES, part.lanes);
  FOR_EACH_SUM(v, part) {
    store_lanes(sums + v * LANES, load_lanes(sums + v * LANES, part.lanes) + stretch[v],
                part.lanes);
  }
}

void ETUDE_ISA_NAME(add_pixels)(float *sums, const float *dy, int64_t pixels, int64_t count,
                                int64_t stride) {
  for (int64_t first = 0; first < pixels; first += STRETCH) {
    const int64_t length = etude_least(STRETCH, pixels - first);
    const float *from = dy + first * stride;
    FOR_EACH_BLOCK(count, add_stretch(sums + part.first, from + part.first, length, stride, part));
  }
}

static void sum_part(void *job, int64_t index, int worker) {
  (void)worker;
  const etude_stage_call *call = job;
  const etude_layout *dy = &call->stage->task->in[0].layout;
  const int64_t channels = dy->shape[1];
  const int64_t first = index * PART_CHANNELS;
  const int64_t count = etude_least(PART_CHANNELS, channels - first);
  float sums[PART_CHANNELS] = {0};
  ETUDE_ISA_NAME(add_pixels)
  (sums, (const float *)call->arguments.in[0] + first, etude_numel(dy) / channels, count, channels);
  memcpy((float *)call->arguments.out[1] + first, sums, sizeof(float) * (size_t)count);
}

void ETUDE_ISA_NAME(run_bias_grad)(const etude_stage_call *call) {
  const int64_t channels = call->stage->task->in[0].layout.shape[1];
  run_parts(call, etude_divide_up(channels, PART_CHANNELS), sum_part, (void *)call);
}
