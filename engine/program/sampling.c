#include "program/sampling.h"

#include <math.h>

static int64_t likeliest(const float *logits, int64_t count) {
  int64_t best = 0;
  for (int64_t token = 0; token < count; token++) {
    if (isnan(logits[token])) return -1;
    if (logits[token] > logits[best]) best = token;
  }
  return isfinite(logits[best]) ? best : -1;
}

static void swap(int64_t *order, int64_t a, int64_t b) {
  const int64_t token = order[a];
  order[a] = order[b];
  order[b] = token;
}

static void sift_down(const float *weights, int64_t *heap, int64_t size, int64_t parent) {
  for (int64_t child = 2 * parent + 1; child < size; parent = child, child = 2 * parent + 1) {
    if (child + 1 < size && weights[heap[child + 1]] > weights[heap[child]]) child++;
    if (weights[heap[child]] <= weights[heap[parent]]) return;
    swap(heap, parent, child);
  }
}

/* Moves the heaviest tokens to the end of `order`, the very heaviest last, until there are `most`
 * of them or they weigh `enough`. A heap, since that is usually a few out of very many. */
static int64_t take_heaviest(const float *weights, int64_t *order, int64_t count, int64_t most,
                             double enough) {
  for (int64_t parent = count / 2; parent-- > 0;) sift_down(weights, order, count, parent);
  int64_t taken = 0;
  double weight = 0;
  while (taken < most && (taken == 0 || weight < enough)) {
    weight += weights[order[0]];
    swap(order, 0, count - ++taken);
    sift_down(weights, order, count - taken, 0);
  }
  return taken;
}

static double weight_of(const float *weights, const int64_t *tokens, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count; i++) total += weights[tokens[i]];
  return total;
}

int64_t etude_sample(float *logits, int64_t *order, int64_t count, const etude_sampling *sampling,
                     double uniform) {
  const int64_t best = likeliest(logits, count);
  if (best < 0 || sampling->temperature == 0) return best;

  const double top = logits[best];
  float *weights = logits;
  for (int64_t token = 0; token < count; token++) {
    weights[token] = expf((float)((logits[token] - top) / sampling->temperature));
    order[token] = token;
  }

  const int64_t *end = order + count;
  if (sampling->top_k && sampling->top_k < count) {
    const int64_t kept = take_heaviest(weights, order, count, sampling->top_k, INFINITY);
    order += count - kept;
    count = kept;
  }
  if (sampling->top_p < 1) {
    const double enough = sampling->top_p * weight_of(weights, order, count);
    count = take_heaviest(weights, order, count, count, enough);
  }

  double left = uniform * weight_of(weights, end - count, count);
  for (const int64_t *token = end - count; token < end; token++) {
    left -= weights[*token];
    if (left < 0) return *token;
  }
  return best;
}
