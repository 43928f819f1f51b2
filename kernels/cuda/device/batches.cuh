/* A model has hundreds of small tensors to check and to update, and a launch costs more than the
 * work on most. So such a kernel takes a list, which the next task of its kind may still join. */
#ifndef ETUDE_CUDA_DEVICE_BATCHES_CUH
#define ETUDE_CUDA_DEVICE_BATCHES_CUH

#include "cuda/device/launch.cuh"

namespace etude_cuda {

template <class Entry> struct batch {
  using Item = Entry;
  static constexpr int MOST = (ETUDE_CUDA_MAX_PARAMETER_BYTES - 64) / (sizeof(Item) + 8);

  etude_cuda_fault_flag fault;
  char *scratch;
  int64_t count;
  int64_t ends[MOST]; /* of each item's blocks */
  Item items[MOST];

  /** In a kernel with blocks for each item: whose this block is, and which of its. */
  INLINE int own_item(int64_t &block) const {
    int item = 0;
    while (blockIdx.x >= ends[item]) item++;
    block = blockIdx.x - (item ? ends[item - 1] : 0);
    return item;
  }

  INLINE bool is_gated() const {
    return fault.gate->is_closed;
  }

  int64_t add(const Item &item, int64_t blocks) {
    items[count] = item;
    ends[count] = (count ? ends[count - 1] : 0) + blocks;
    return ends[count++];
  }

  /** Items run at the same time, so none may touch what another writes. */
  bool admits(const Item &item) const {
    for (int other = 0; other < count; other++)
      if (item.clashes_with(items[other])) return false;
    return count < MOST;
  }
};

inline bool overlap(array a, int64_t a_count, array b, int64_t b_count) {
  const auto end_of = [](array x, int64_t count) {
    return uintptr_t(x.address) + size_t(count) * etude_dtype_bytes(etude_dtype(x.dtype));
  };
  return uintptr_t(a.address) < end_of(b, b_count) && uintptr_t(b.address) < end_of(a, a_count);
}

/** One of the kernels that a batch goes through: with the items' blocks, or with one in all. */
template <auto KERNEL, bool HAS_ONE_BLOCK> struct stage {
  template <class Batch> static Batch *queued(etude_cuda_job *job, size_t back) {
    return static_cast<Batch *>(etude_cuda_queued_parameters(job, back, ETUDE_CUDA_HANDLE(KERNEL)));
  }

  template <class Batch> static void begin(etude_cuda_job *job, const Batch &first) {
    queue<KERNEL>(job, {HAS_ONE_BLOCK ? 1 : first.ends[0], BLOCK}, first);
  }

  template <class Item>
  static void join(etude_cuda_job *job, size_t back, const Item &item, int64_t blocks) {
    const int64_t total = queued<batch<Item>>(job, back)->add(item, blocks);
    if (!HAS_ONE_BLOCK) etude_cuda_resize_queued(job, back, total);
  }
};

template <auto KERNEL> using for_each_item = stage<KERNEL, false>;
template <auto KERNEL> using for_all_items = stage<KERNEL, true>;

/** `blocks` is at least 1. */
template <class... Stages, class Item>
void queue_in_batch(etude_cuda_job *job, const Item &item, int64_t blocks) {
  size_t back = sizeof...(Stages);
  const batch<Item> *const last_calls[] = {Stages::template queued<batch<Item>>(job, --back)...};
  bool ends_queue = true;
  for (const batch<Item> *call : last_calls) ends_queue &= call != nullptr;
  if (ends_queue && last_calls[0]->admits(item)) {
    back = sizeof...(Stages);
    (Stages::join(job, --back, item, blocks), ...);
    return;
  }
  batch<Item> first = {job->fault, job->scratch, 0, {}, {}};
  first.add(item, blocks);
  (Stages::begin(job, first), ...);
}

/* A block's share of an item's elements. */

constexpr int PIECES_IN_SHARE = 4 * BLOCK;

template <class T> int64_t shares_of(int64_t elements) {
  return larger(divide_up(elements, PIECES_IN_SHARE * WIDTH<T>), 1);
}

template <class T, class Visit>
INLINE void for_each_piece_of_share(int64_t block, int64_t elements, Visit visit) {
  const int64_t end = smaller((block + 1) * PIECES_IN_SHARE * WIDTH<T>, elements);
  for (int64_t first = (block * PIECES_IN_SHARE + threadIdx.x) * WIDTH<T>; first < end;
       first += BLOCK * WIDTH<T>)
    visit(piece_at<T>(first, end));
}

} // namespace etude_cuda

#endif
