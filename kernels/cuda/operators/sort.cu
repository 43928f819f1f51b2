/* A merge sort with a thread for each element, which finds its own place: first within a short run,
 * by counting, and then by a search in the neighbouring run. */
#include "cuda/operators/sort.cuh"

namespace etude_cuda {
namespace {

constexpr int64_t FIRST_RUN = 64;

struct sorting {
  lines input;
  uint64_t reversal;
  int64_t run; /* the length of those that are sorted so far */
  const sorted_entry *from;
  sorted_entry *to;
  int64_t *order;

  INLINE void put(int64_t place, sorted_entry entry) const {
    to[place] = entry;
    if (order) order[place] = entry.position;
  }
};

INLINE uint64_t key_of(array x, int64_t offset) {
  constexpr uint64_t SIGN = uint64_t(1) << 63;
  if (x.dtype < ETUDE_FLOAT16) return key_of_integer(load<int64_t>(x, offset));
  const double value = load<double>(x, offset);
  if (isnan(value)) return UINT64_MAX;
  if (value == 0) return SIGN; /* both zeros */
  const uint64_t bits = uint64_t(__double_as_longlong(value));
  return bits & SIGN ? ~bits : bits | SIGN;
}

__global__ void sort_first_runs(const __grid_constant__ sorting p) {
  const lines &input = p.input;
  const int64_t line = thread_number() / input.length;
  const int64_t own = thread_number() % input.length;
  if (line >= input.count) return;
  const int64_t start = input.to_line.offset(line);
  const uint64_t key = key_of(input.x, start + own * input.stride) ^ p.reversal;

  const int64_t first = own / FIRST_RUN * FIRST_RUN;
  int64_t place = first;
  for (int64_t other = first; other < smaller(first + FIRST_RUN, input.length); other++) {
    const uint64_t other_key = key_of(input.x, start + other * input.stride) ^ p.reversal;
    place += other_key < key || (other_key == key && other < own);
  }
  p.put(line * input.length + place, {key, own});
}

__global__ void merge_runs(const __grid_constant__ sorting p) {
  const int64_t length = p.input.length;
  const int64_t own = thread_number() % length;
  const int64_t line_start = thread_number() - own;
  if (line_start >= p.input.count * length) return;
  const sorted_entry entry = p.from[line_start + own];

  const int64_t pair_start = own / (2 * p.run) * (2 * p.run);
  const int64_t middle = smaller(pair_start + p.run, length);
  const sorted_entry *line = p.from + line_start;
  int64_t place = own;
  if (own < middle)
    place += count_below(line + middle, smaller(p.run, length - middle), entry.key);
  else if (entry.key != UINT64_MAX) /* equals in the first run stay ahead */
    place -= p.run - count_below(line + pair_start, p.run, entry.key + 1);
  p.put(line_start + place, entry);
}

} // namespace

const sorted_entry *sort_lines(etude_cuda_job *job, const lines &input, bool descending,
                               int64_t *order) {
  const int64_t total = input.count * input.length;
  const grid size = grid_of_threads(total);
  const auto order_after = [&](int64_t run) { return run >= input.length ? order : nullptr; };
  sorted_entry *spare = take<sorted_entry>(job, input.length > FIRST_RUN ? total : 0);
  sorting p = {input,   descending ? UINT64_MAX : 0,    1,
               nullptr, take<sorted_entry>(job, total), order_after(FIRST_RUN)};
  queue<sort_first_runs>(job, size, p);

  for (p.run = FIRST_RUN; p.run < input.length; p.run *= 2) {
    sorted_entry *sorted = p.to;
    p.from = sorted;
    p.to = spare;
    spare = sorted;
    p.order = order_after(2 * p.run);
    queue<merge_runs>(job, size, p);
  }
  return p.to;
}

void argsort(const call &c) {
  const tensor x = c.in[0];
  sort_lines(c.job, {x.data(), x.size(0), x.size(1), 1, even_walk(x.size(1))},
             c.attributes.variant == 1, elements_of<int64_t>(c.out[0]));
}

} // namespace etude_cuda
