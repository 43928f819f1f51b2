/* A chain is a short program of element-wise steps, which one kernel interprets: there is no
 * compiler at run time. A step's result is carried to the next in registers, rounded as if it had
 * been stored. A task alone is a chain of one, so fusion changes no bit. */
#ifndef ETUDE_CUDA_OPERATORS_CHAIN_CUH
#define ETUDE_CUDA_OPERATORS_CHAIN_CUH

#include "cuda/device/dropping.cuh"
#include "cuda/operators/operators.cuh"

namespace etude_cuda {

constexpr int MOST_STEPS = 6;
constexpr int MOST_WALKS = 4;

/** From 0 up, a source is the number of a walk. */
enum source { NOWHERE = -1, IMMEDIATE = -2, CARRIED = -3, FLAT = -4 };

struct chain_operand {
  union {
    char *address;
    etude_scalar immediate;
  };
  int32_t dtype, source;
};

/** Batch norm's statistics, of the type that the chain computes in. */
struct chain_statistics {
  const void *mean, *variance, *weight, *bias, *sum_dy_z, *sum_dy;
  int64_t channels;
  double eps, share; /* of one element in its channel */
};

struct chain_step {
  int32_t kernel, function;
  chain_operand in[3], out; /* dropout's second says how its elements are numbered */
  union {
    chain_statistics statistics;
    dropping dropout;
  };
};

/** Its elements are counted as they lie in its outputs. */
struct chain {
  int64_t elements;
  int32_t step_count, walk_count;
  chain_step steps[MOST_STEPS];
  walk walks[MOST_WALKS];
};

enum class computing { FLOAT, DOUBLE, INTEGER };

computing computing_of(const call &c);

/** How many of a chain's walks the step takes at most. */
int walks_needed(const call &c);

/** Bit i of `carried` says that input i is the last step's result. Only chains in float may have
 *  several steps. An output without an address is not stored. */
void add_step(chain &program, const call &c, unsigned carried);

void queue_chain(etude_cuda_job *job, const chain &program, computing type);

} // namespace etude_cuda

#endif
