/* Picking elements by an index, and the gradient of that. */
#include "cuda/operators/sort.cuh"

namespace etude_cuda {
namespace {

/** Visits the elements of `order`, and finds each in x as if its place along the axis were 0. */
walk walk_beside_axis(const etude_layout &order, etude_layout x, int axis) {
  x.strides[axis] = 0;
  return walk_of(order, x.strides);
}

struct gathering {
  const char *x;
  const int64_t *index;
  char *y;
  int64_t count, limit, axis_stride;
  walk in_x, in_index;
  alarm faults;
};

template <class Word> __global__ void gather_words(const __grid_constant__ gathering p) {
  const int64_t i = thread_number();
  if (i >= p.count) return;
  const int64_t chosen = p.index[p.in_index.offset(i)];
  Word word = {};
  if (chosen >= 0 && chosen < p.limit)
    word = reinterpret_cast<const Word *>(p.x)[p.in_x.offset(i) + chosen * p.axis_stride];
  else
    p.faults.raise(ETUDE_FAULT_INDEX, chosen, p.limit);
  reinterpret_cast<Word *>(p.y)[i] = word;
}

/* Whole rows, as of an embedding, are counted in words of several elements if they allow it. */
bool count_in_words(gathering &p, int per_word) {
  bool fits = p.in_x.strides[0] == 1 && p.in_index.strides[0] == 0 &&
              p.in_x.sizes[0] % per_word == 0 && p.in_index.sizes[0] % per_word == 0 &&
              p.axis_stride % per_word == 0 &&
              (uintptr_t(p.x) | uintptr_t(p.y)) % sizeof(uint4) == 0;
  for (int axis = 1; axis < p.in_x.rank; axis++) fits &= p.in_x.strides[axis] % per_word == 0;
  if (!fits) return false;

  p.count /= per_word;
  p.axis_stride /= per_word;
  p.in_x.sizes[0] /= per_word;
  p.in_index.sizes[0] /= per_word;
  for (int axis = 1; axis < p.in_x.rank; axis++) p.in_x.strides[axis] /= per_word;
  return true;
}

template <class Word> void gather_as(etude_cuda_job *job, const gathering &p) {
  queue<gather_words<Word>>(job, grid_of_threads(p.count), p);
}

/* Atomic additions would come in any order. Instead the index is sorted, and each place looks up
 * what was gathered from it. */
struct scattering {
  array dy, dx;
  const sorted_entry *entries;
  int64_t count, each; /* elements of dx, in all and for a thread */
  int64_t length, axis_stride;
  walk to_place, to_line, in_dy;
};

template <class Real> __global__ void sum_gathered(const __grid_constant__ scattering p) {
  const int64_t first = thread_number() * p.each;
  if (first >= p.count) return;
  const sorted_entry *line = p.entries + p.to_line.offset(first) * p.length;
  const uint64_t key = key_of_integer(p.to_place.offset(first));
  const int64_t start = p.in_dy.offset(first);

  lanes<Real> sum = {};
  for (int64_t i = count_below(line, p.length, key); i < p.length && line[i].key == key; i++)
    sum = sum + load_lanes<Real>(p.dy, start + line[i].position * p.axis_stride, int(p.each),
                                 p.in_dy.strides[0]);
  store_lanes(p.dx, first, int(p.each), sum);
}

/* An index that repeats along an axis is sorted once for all of it. */
etude_layout distinct_lines(const etude_layout &index, int axis) {
  int64_t shape[ETUDE_MAX_RANK] = {};
  for (int other = 0; other < index.rank; other++)
    shape[other] = other == axis || index.strides[other] == 0 ? 1 : index.shape[other];
  etude_layout lines = etude_row_major(ETUDE_INT64, index.rank, shape);
  for (int other = 0; other < index.rank; other++)
    if (shape[other] == 1) lines.strides[other] = 0;
  return lines;
}

bool stays_put(const walk &way, int width) {
  return way.strides[0] == 0 && way.sizes[0] % width == 0;
}

template <class Real> void scatter_add_as(const call &c) {
  const int axis = c.attributes.axis;
  const etude_layout &dy = *c.in[0].layout;
  const etude_layout &index = *c.in[1].layout;
  const etude_layout &dx = *c.out[0].layout;
  const etude_layout each_line = distinct_lines(index, axis);
  const lines input = {c.in[1].data(), etude_numel(&each_line), index.shape[axis],
                       index.strides[axis], walk_of(each_line, index.strides)};
  int64_t along_axis[ETUDE_MAX_RANK] = {};
  along_axis[axis] = 1;

  scattering p = {c.in[0].data(),
                  c.out[0].data(),
                  sort_lines(c.job, input, false, nullptr),
                  etude_numel(&dx),
                  1,
                  input.length,
                  dy.strides[axis],
                  walk_of(dx, along_axis),
                  walk_of(dx, each_line.strides),
                  walk_beside_axis(dx, dy, axis)};
  if (stays_put(p.to_place, WIDTH<Real>) && stays_put(p.to_line, WIDTH<Real>) &&
      p.in_dy.keeps_together(WIDTH<Real>))
    p.each = WIDTH<Real>;
  queue<sum_gathered<Real>>(c.job, grid_of_threads(p.count / p.each), p);
}

} // namespace

void gather(const call &c) {
  const int axis = c.attributes.axis;
  const etude_layout &x = *c.in[0].layout;
  const etude_layout &y = *c.out[0].layout;
  gathering p = {c.in[0].address,
                 elements_of<int64_t>(c.in[1]),
                 c.out[0].address,
                 etude_numel(&y),
                 x.shape[axis],
                 x.strides[axis],
                 walk_beside_axis(y, x, axis),
                 walk_of(y, c.in[1].layout->strides),
                 c.faults};
  const size_t bytes = etude_dtype_bytes(y.dtype);
  if (count_in_words(p, int(sizeof(uint4) / bytes))) return gather_as<uint4>(c.job, p);
  if (bytes == sizeof(uint8_t)) return gather_as<uint8_t>(c.job, p);
  if (bytes == sizeof(uint16_t)) return gather_as<uint16_t>(c.job, p);
  if (bytes == sizeof(uint32_t)) return gather_as<uint32_t>(c.job, p);
  gather_as<uint64_t>(c.job, p);
}

void scatter_add(const call &c) {
  if (c.out[0].numel() == 0) return;
  (c.out[0].is_double() ? scatter_add_as<double> : scatter_add_as<float>)(c);
}

} // namespace etude_cuda
