/* Attention, one weight at a time. Weights are computed again wherever they are needed. */
#include "base/random.h"
#include "reference/kernel.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, SLOPES, Y, LOG_SUM_EXP, DY };
enum { SCALE, DROPOUT, RANDOM_KEY, FIRST_ELEMENT };

/* A row is summed this many features at a time, in doubles on the stack. */
enum { PIECE = 64 };

typedef struct head {
  const kernel_call *call;
  int64_t sample, number;
  int64_t first_query; /* counted through the whole batch */
  int64_t queries, keys, width;
} head;

static head head_at(const kernel_call *call, int64_t index) {
  const int64_t *shape = call->in[QUERY].layout.shape;
  return (head){
      .call = call,
      .sample = index / shape[1],
      .number = index % shape[1],
      .first_query = index * shape[2],
      .queries = shape[2],
      .keys = call->in[KEY].layout.shape[2],
      .width = shape[3],
  };
}

static int64_t count_heads(const kernel_call *call) {
  return call->in[QUERY].layout.shape[0] * call->in[QUERY].layout.shape[1];
}

static int64_t row_offset(const head *h, const tensor *x, int64_t row) {
  return image_offset(x, h->sample, h->number, row, 0);
}

static double dot(const head *h, int a, int64_t row_of_a, int b, int64_t row_of_b) {
  const tensor *in = h->call->in;
  const int64_t from_a = row_offset(h, &in[a], row_of_a);
  const int64_t from_b = row_offset(h, &in[b], row_of_b);
  double sum = 0;
  for (int64_t d = 0; d < h->width; d++) sum += load(&in[a], from_a + d) * load(&in[b], from_b + d);
  return sum;
}

static int64_t steps_back(const head *h, int64_t query, int64_t key) {
  return query + h->keys - h->queries - key;
}

static bool sees(const head *h, int64_t query, int64_t key) {
  if (h->call->attributes.variant == 1 && steps_back(h, query, key) < 0) return false;
  return load_or(&h->call->in[MASK], h->sample * h->keys + key, 1) != 0;
}

static double score(const head *h, int64_t query, int64_t key) {
  const double slope = load_or(&h->call->in[SLOPES], h->number, 0);
  const double distance = fabs((double)steps_back(h, query, key));
  return h->call->scalars[SCALE].real * dot(h, QUERY, query, KEY, key) - slope * distance;
}

/* What dropout multiplies a weight by. */
static double survival(const head *h, int64_t query, int64_t key) {
  const etude_scalar *scalars = h->call->scalars;
  const uint64_t element = (uint64_t)((h->first_query + query) * h->keys + key);
  const uint64_t bits = etude_hash(scalars[RANDOM_KEY].bits, scalars[FIRST_ELEMENT].bits + element);
  const double p = scalars[DROPOUT].real;
  return etude_bits_to_uniform(bits) >= p ? 1 / (1 - p) : 0;
}

static double log_sum_exp(const head *h, int64_t query) {
  double largest = -INFINITY;
  bool sees_any = false;
  for (int64_t key = 0; key < h->keys; key++) {
    if (!sees(h, query, key)) continue;
    largest = fmax(largest, score(h, query, key));
    sees_any = true;
  }
  if (!sees_any) return 0;
  double sum = 0;
  for (int64_t key = 0; key < h->keys; key++)
    if (sees(h, query, key)) sum += exp(score(h, query, key) - largest);
  return largest + log(sum);
}

static double probability(const head *h, int64_t query, int64_t key) {
  const bool backward = h->call->in[LOG_SUM_EXP].present;
  const tensor *totals = backward ? &h->call->in[LOG_SUM_EXP] : &h->call->out[1];
  return exp(score(h, query, key) - load(totals, h->first_query + query));
}

typedef double coefficient(const head *h, int64_t query, int64_t key);

static double weight(const head *h, int64_t query, int64_t key) {
  return probability(h, query, key) * survival(h, query, key);
}

/* The gradient of the product of a query and a key. */
static double product_gradient(const head *h, int64_t query, int64_t key) {
  const double dprobability = dot(h, DY, query, VALUE, key) * survival(h, query, key);
  const double dscore = probability(h, query, key) * (dprobability - dot(h, DY, query, Y, query));
  return h->call->scalars[SCALE].real * dscore;
}

/* Each row of `out` is a weighted sum of the rows of in[source]: over the keys that a query sees,
 * or over the queries that see a key. */
static void mix_rows(const head *h, const tensor *out, coefficient *share_of, int source) {
  const tensor *x = &h->call->in[source];
  const bool over_keys = source == KEY || source == VALUE;
  for (int64_t row = 0; row < out->layout.shape[2]; row++) {
    for (int64_t first = 0; first < h->width; first += PIECE) {
      const int64_t count = h->width - first < PIECE ? h->width - first : PIECE;
      double sums[PIECE] = {0};
      for (int64_t other = 0; other < x->layout.shape[2]; other++) {
        const int64_t query = over_keys ? row : other;
        const int64_t key = over_keys ? other : row;
        if (!sees(h, query, key)) continue;
        const double share = share_of(h, query, key);
        const int64_t from = row_offset(h, x, other) + first;
        for (int64_t d = 0; d < count; d++) sums[d] += share * load(x, from + d);
      }
      for (int64_t d = 0; d < count; d++) store(out, row_offset(h, out, row) + first + d, sums[d]);
    }
  }
}

void etude_reference_attention(const kernel_call *call) {
  for (int64_t index = 0; index < count_heads(call); index++) {
    const head h = head_at(call, index);
    for (int64_t query = 0; query < h.queries; query++)
      store(&call->out[1], h.first_query + query, log_sum_exp(&h, query));
    mix_rows(&h, &call->out[0], weight, VALUE);
  }
}

void etude_reference_attention_grad(const kernel_call *call) {
  for (int64_t index = 0; index < count_heads(call); index++) {
    const head h = head_at(call, index);
    mix_rows(&h, &call->out[QUERY], product_gradient, KEY);
    mix_rows(&h, &call->out[KEY], product_gradient, QUERY);
    mix_rows(&h, &call->out[VALUE], weight, DY);
  }
}
