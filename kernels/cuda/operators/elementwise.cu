/* Turns an element-wise task into a step of a chain. */
#include "cuda/device/functions.cuh"
#include "cuda/operators/chain.cuh"

namespace etude_cuda {
namespace {

bool is_narrow_float(etude_dtype dtype) {
  return etude_dtype_is_float(dtype) && dtype != ETUDE_FLOAT64;
}

/* A comparison's output is bool, so there the inputs decide; elsewhere the output does. */
etude_dtype data_type(const call &c) {
  if (c.out[0].dtype() != ETUDE_BOOL) return c.out[0].dtype();
  for (const tensor &input : c.in)
    if (input.has_elements()) return input.dtype();
  return ETUDE_INT64;
}

computing computing_of_copy(tensor from, tensor to) {
  if (!from.is_float() && !to.is_float()) return computing::INTEGER;
  const bool float_holds_it = is_narrow_float(from.dtype()) || from.dtype() <= ETUDE_UINT8;
  if (is_narrow_float(to.dtype()) && (float_holds_it || from.is_immediate)) return computing::FLOAT;
  return float_holds_it && to.dtype() == ETUDE_BOOL ? computing::FLOAT : computing::DOUBLE;
}

bool is_copy(const call &c) {
  return c.kernel == ETUDE_KERNEL_MAP && c.attributes.variant == ETUDE_MAP_COPY;
}

/* The inputs that have the output's shape. */
int data_inputs(const call &c) {
  if (c.kernel == ETUDE_KERNEL_MAP) return 3;
  return c.kernel == ETUDE_KERNEL_BATCH_NORM_GRAD ? 2 : 1;
}

int32_t source_of(chain &program, const etude_layout &order, const int64_t *strides) {
  const walk way = walk_of(order, strides);
  if (way.is_flat()) return FLAT;
  program.walks[program.walk_count] = way;
  return program.walk_count++;
}

chain_operand stored_operand(chain &program, const call &c, tensor x) {
  const int32_t source =
      x.address ? source_of(program, *c.out[0].layout, x.layout->strides) : NOWHERE;
  return {{x.address}, x.dtype(), source};
}

chain_operand immediate_operand(const call &c, int input) {
  const etude_dtype given = c.in[input].dtype();
  chain_operand operand = {{}, given, IMMEDIATE};
  if (computing_of(c) == computing::INTEGER) {
    operand.immediate.integer = etude_load_integer(given, &c.scalars[input], 0);
    return operand;
  }
  const double value = etude_load_real(given, &c.scalars[input], 0);
  operand.immediate.real = !is_copy(c) && data_type(c) != ETUDE_FLOAT64 ? float(value) : value;
  return operand;
}

chain_statistics statistics_of(const call &c) {
  const bool is_gradient = c.kernel == ETUDE_KERNEL_BATCH_NORM_GRAD;
  const tensor *given = &c.in[data_inputs(c)];
  const int64_t channels = c.out[0].size(1);
  return {
      .mean = given[0].address,
      .variance = given[1].address,
      .weight = given[2].address,
      .bias = is_gradient ? nullptr : given[3].address,
      .sum_dy_z = is_gradient ? given[3].address : nullptr,
      .sum_dy = is_gradient ? given[4].address : nullptr,
      .channels = channels,
      .eps = c.scalars[0].real,
      .share = double(channels) / double(larger(c.out[0].numel(), 1)),
  };
}

void run_map(etude_cuda_job *job, etude_map_function function, tensor y, tensor a, tensor b = {}) {
  const etude_scalar zero = {};
  call c = {};
  c.job = job;
  c.kernel = ETUDE_KERNEL_MAP;
  c.attributes.variant = function;
  c.in[0] = a;
  c.in[1] = b;
  c.out[0] = y;
  c.scalars = &zero;
  elementwise(c);
}

} // namespace

computing computing_of(const call &c) {
  if (is_copy(c)) return computing_of_copy(c.in[0], c.out[0]);
  const etude_dtype data = data_type(c);
  if (!etude_dtype_is_float(data)) return computing::INTEGER;
  const bool is_rare = c.kernel == ETUDE_KERNEL_MAP && needs_double(c.attributes.variant);
  return data == ETUDE_FLOAT64 || is_rare ? computing::DOUBLE : computing::FLOAT;
}

int walks_needed(const call &c) {
  const etude_layout &y = *c.out[0].layout;
  int count = c.kernel == ETUDE_KERNEL_DROPOUT;
  for (int i = 0; i < data_inputs(c); i++)
    count += c.in[i].has_elements() && !walk_of(y, c.in[i].layout->strides).is_flat();
  return count + !walk_of(y, y.strides).is_flat();
}

void add_step(chain &program, const call &c, unsigned carried) {
  const etude_layout &y = *c.out[0].layout;
  program.elements = etude_numel(&y);
  chain_step &step = program.steps[program.step_count++];
  step.kernel = c.kernel;
  step.function = c.attributes.variant;
  step.out = stored_operand(program, c, c.out[0]);
  for (int i = 0; i < 3; i++) {
    if (i >= data_inputs(c) || !c.in[i].layout)
      step.in[i].source = NOWHERE;
    else if (carried >> i & 1)
      step.in[i].source = CARRIED;
    else
      step.in[i] =
          c.in[i].is_immediate ? immediate_operand(c, i) : stored_operand(program, c, c.in[i]);
  }

  if (c.kernel == ETUDE_KERNEL_DROPOUT) {
    step.in[1].source = source_of(program, y, etude_row_major(y.dtype, y.rank, y.shape).strides);
    step.dropout = dropping_of(c.scalars[0].bits, c.scalars[1].bits, c.scalars[2].real);
  } else if (c.kernel != ETUDE_KERNEL_MAP) {
    step.statistics = statistics_of(c);
  }
}

void elementwise(const call &c) {
  chain program = {};
  add_step(program, c, 0);
  queue_chain(c.job, program, computing_of(c));
}

void fill_with_zeros(etude_cuda_job *job, tensor y) {
  const etude_layout number = {ETUDE_INT64, 0, {}, {}};
  run_map(job, ETUDE_MAP_COPY, y, {&number, nullptr, true});
}

void spread_bias(etude_cuda_job *job, tensor y, tensor bias, int axis, bool adds) {
  etude_layout spread = *y.layout;
  for (int other = 0; other < spread.rank; other++) spread.strides[other] = other == axis;
  if (adds)
    run_map(job, ETUDE_MAP_ADD, y, y, {&spread, bias.address});
  else
    run_map(job, ETUDE_MAP_COPY, y, {&spread, bias.address});
}

} // namespace etude_cuda
