/* The check that gates an update. Of several tensors that fail it, the first is the one named. */
#include "cuda/device/batches.cuh"
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

struct check {
  array x;
  int64_t count, tag, site;

  static bool clashes_with(const check & /*other*/) {
    return false;
  }
};

template <class Real> __global__ void search_tensors(const __grid_constant__ batch<check> p) {
  int64_t block = 0;
  const int item = p.own_item(block);
  const check &own = p.items[item];
  bool is_sound = true;
  for_each_piece_of_share<Real>(block, own.count, [&](piece at) {
    const lanes<Real> x = load_lanes<Real>(own.x, at.first, at.count);
    FOR_EACH_LANE(Real, k) is_sound &= isfinite(x[k]);
  });
  if (!is_sound) atomicMax(&p.fault.gate->first_not_finite, int(p.count) - item);
}

__global__ void report_first(const __grid_constant__ batch<check> p) {
  int &from_end = p.fault.gate->first_not_finite;
  if (threadIdx.x != 0 || from_end == 0) return;
  const check &first = p.items[p.count - from_end];
  alarm{p.fault, first.site}.raise(ETUDE_FAULT_NOT_FINITE, first.tag, 0);
  from_end = 0;
}

template <class Real> void check_as(const call &c) {
  const check item = {c.in[0].data(), c.in[0].numel(), c.scalars[0].integer, c.faults.site};
  queue_in_batch<for_each_item<search_tensors<Real>>, for_all_items<report_first>>(
      c.job, item, shares_of<Real>(item.count));
}

} // namespace

void check_finite(const call &c) {
  (c.in[0].is_double() ? check_as<double> : check_as<float>)(c);
}

} // namespace etude_cuda
