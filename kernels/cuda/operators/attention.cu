/* Attention, a tile of queries at a time, so that its memory is linear in the length. The products
 * go through cuBLASLt, and a causal tile leaves out the keys that come after it. */
#include "cuda/operators/attention_weights.cuh"

namespace etude_cuda {
namespace {

enum { QUERY, KEY, VALUE, MASK, SLOPES, Y, LOG_SUM_EXP, DY };
enum { SCALE, DROPOUT, RANDOM_KEY, FIRST_ELEMENT };

constexpr int64_t TILE_QUERIES = 256;
constexpr int64_t MOST_TILE_ELEMENTS = 1 << 25; /* unless one head alone has more */

/** What both directions need. The operands have a padded width, and the keys a padded count. */
struct setting {
  etude_cuda_job *job;
  etude_dtype dtype, statistic;
  matrices q, k, v;
  int64_t tile_heads;
  weighing weights;

  array new_tile(etude_dtype type) const {
    return take_array(job, type, tile_heads * smaller(q.rows, TILE_QUERIES) * k.rows);
  }

  matrices new_like(const matrices &x, etude_dtype type) const {
    return new_matrices(job, type, x.count, x.rows, x.columns);
  }
};

setting setting_of(const call &c, tensor log_sum_exp) {
  const matrices q = matrices_of(c.in[QUERY]);
  const int64_t keys = c.in[KEY].size(2);
  const int64_t width = padded(q.columns);
  const int64_t in_head = smaller(q.rows, TILE_QUERIES) * padded(keys);
  setting self = {
      .job = c.job,
      .dtype = c.in[QUERY].dtype(),
      .statistic = log_sum_exp.dtype(),
      .q = as_operand(c.job, q, q.rows, width),
      .k = as_operand(c.job, matrices_of(c.in[KEY]), padded(keys), width),
      .v = as_operand(c.job, matrices_of(c.in[VALUE]), padded(keys), width),
      .tile_heads = larger(smaller(MOST_TILE_ELEMENTS / in_head, q.count), 1),
      .weights = {},
  };
  weighing &p = self.weights;
  p.heads = c.in[QUERY].size(1);
  p.queries = q.rows;
  p.keys = keys;
  p.is_causal = c.attributes.variant == 1;
  p.mask = elements_of<uint8_t>(c.in[MASK]);
  p.slopes = c.in[SLOPES].address;
  p.log_sum_exp = log_sum_exp.address;
  p.scale = c.scalars[SCALE].real;
  p.dropout = dropping_of(c.scalars[RANDOM_KEY].bits, c.scalars[FIRST_ELEMENT].bits,
                          c.scalars[DROPOUT].real);
  p.products = self.new_tile(self.statistic);
  p.weights = self.new_tile(self.dtype);
  return self;
}

/* The last queries come first. They see every key, so their gradients begin the sums. */
template <class Visit> void for_each_tile(setting &self, Visit visit) {
  weighing &p = self.weights;
  for (int64_t head = 0; head < self.q.count; head += self.tile_heads) {
    for (int64_t end = p.queries; end > 0; end = p.tile.first_query) {
      const int64_t first = (end - 1) / TILE_QUERIES * TILE_QUERIES;
      const int64_t seen = p.is_causal ? larger(end + p.keys - p.queries, 1) : p.keys;
      p.tile = {head, smaller(self.tile_heads, self.q.count - head), first, end - first,
                padded(seen)};
      visit(p.tile);
    }
  }
}

matrices at_queries(const matrices &x, const attention_tile &tile) {
  return x.part(tile.first_head, tile.heads, tile.first_query, tile.queries);
}

matrices at_keys(const matrices &x, const attention_tile &tile) {
  return x.part(tile.first_head, tile.heads, 0, tile.keys);
}

matrices as_tile(array memory, const attention_tile &tile) {
  return matrices_in(memory, tile.heads, tile.queries, tile.keys);
}

/* Returns whether there is no weight at all. Then every output is zero. */
bool is_empty(const call &c) {
  if (c.in[QUERY].numel() > 0 && c.in[KEY].numel() > 0) return false;
  for (const tensor &output : c.out)
    if (output.layout) fill_with_zeros(c.job, output);
  return true;
}

} // namespace

void attention(const call &c) {
  if (is_empty(c)) return;
  setting self = setting_of(c, c.out[1]);
  const weighing &p = self.weights;
  const matrices y = self.new_like(self.q, self.dtype);
  for_each_tile(self, [&](const attention_tile &tile) {
    multiply(c.job, at_queries(self.q, tile), at_keys(self.k, tile).transposed(),
             as_tile(p.products, tile));
    weigh(c.job, p);
    multiply(c.job, as_tile(p.weights, tile), at_keys(self.v, tile), at_queries(y, tile));
  });
  copy_matrices(c.job, y, matrices_of(c.out[0]));
}

void attention_grad(const call &c) {
  if (is_empty(c)) return;
  setting self = setting_of(c, c.in[LOG_SUM_EXP]);
  weighing &p = self.weights;
  p.dweights = self.new_tile(self.statistic);
  p.dproducts = self.new_tile(self.dtype);
  p.y = matrices_of(c.in[Y]);
  p.dy = matrices_of(c.in[DY]);
  const matrices dy = as_operand(c.job, p.dy, self.q.rows, self.q.columns);
  const matrices dq = self.new_like(self.q, self.dtype);
  const matrices dk = self.new_like(self.k, self.statistic);
  const matrices dv = self.new_like(self.v, self.statistic);

  for_each_tile(self, [&](const attention_tile &tile) {
    const bool accumulates = tile.first_query + tile.queries < p.queries;
    const matrices q = at_queries(self.q, tile);
    const matrices k = at_keys(self.k, tile);
    const matrices own_dy = at_queries(dy, tile);
    const matrices dproducts = as_tile(p.dproducts, tile);
    multiply(c.job, q, k.transposed(), as_tile(p.products, tile));
    multiply(c.job, own_dy, at_keys(self.v, tile).transposed(), as_tile(p.dweights, tile));
    weigh_backward(c.job, p);
    multiply(c.job, dproducts, k, at_queries(dq, tile));
    multiply(c.job, dproducts.transposed(), q, at_keys(dk, tile), accumulates);
    multiply(c.job, as_tile(p.weights, tile).transposed(), own_dy, at_keys(dv, tile), accumulates);
  });
  copy_matrices(c.job, dq, matrices_of(c.out[QUERY]));
  copy_matrices(c.job, dk, matrices_of(c.out[KEY]));
  copy_matrices(c.job, dv, matrices_of(c.out[VALUE]));
}

} // namespace etude_cuda
