/* Kernels that read class labels. */
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

struct labelling {
  rows shape;
  const int64_t *labels;
  array y;
  int64_t classes, ignored;
  alarm faults;
};

template <class T> __global__ void mark_labels(const __grid_constant__ labelling p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.own_member<T>();
  const int64_t label = p.labels[self.row];
  if (self.leads() && label >= p.classes) p.faults.raise(ETUDE_FAULT_LABEL, label, p.classes);
  for_each_piece<T>(self, [&](piece at) {
    lanes<T> marks;
    FOR_EACH_LANE(T, k) marks[k] = at.first + k == label;
    store_lanes(p.y, self.row * p.classes + at.first, at.count, marks);
  });
}

__global__ void count_in_one_team(const __grid_constant__ labelling p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.own_member<int64_t>();
  int64_t count = 0;
  for_each_piece<int64_t>(self, [&](piece at) {
    const int64_t label = p.labels[at.first];
    if (label == p.ignored) return;
    if (label < 0 || label >= p.classes) p.faults.raise(ETUDE_FAULT_LABEL, label, p.classes);
    count++;
  });
  count = sum_in_team(self, count);
  if (self.leads()) store(p.y, 0, count);
}

template <class T> void one_hot_as(const call &c) {
  const tensor y = c.out[0];
  const labelling p = {rows_of<T>(y.size(0), y.size(1)),
                       elements_of<int64_t>(c.in[0]),
                       y.data(),
                       y.size(1),
                       0,
                       c.faults};
  queue<mark_labels<T>>(c.job, p.shape.size(), p);
}

} // namespace

void one_hot(const call &c) {
  if (!c.out[0].is_float()) return one_hot_as<int64_t>(c);
  (c.out[0].is_double() ? one_hot_as<double> : one_hot_as<float>)(c);
}

void count_labels(const call &c) {
  const labelling p = {rows_of<int64_t>(1, c.in[0].numel()),
                       elements_of<int64_t>(c.in[0]),
                       c.out[0].data(),
                       c.scalars[0].integer,
                       c.scalars[1].integer,
                       c.faults};
  queue<count_in_one_team>(c.job, p.shape.size(), p);
}

} // namespace etude_cuda
