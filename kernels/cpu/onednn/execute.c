/* Runs primitives. Streams and memory handles cannot be shared by threads, and cost little beside
 * the work that oneDNN is given, so each call makes its own. */
#include "cpu/onednn/compatible.h"
#include "cpu/onednn/one_thread.h"
#include "cpu/onednn/primitive.h"

enum { MAX_ARGUMENTS = 5 };

/** Ignored if the address is NULL. */
typedef struct argument {
  int role;
  const void *address;
} argument;

static bool execute(dnnl_engine_t engine, const_dnnl_primitive_t primitive,
                    const argument arguments[MAX_ARGUMENTS]) {
  const int threads = limit_to_one_thread();
  dnnl_exec_arg_t bound[MAX_ARGUMENTS];
  int count = 0;
  dnnl_stream_t stream = NULL;
  const_dnnl_primitive_desc_t chosen = NULL;

  dnnl_status_t status = dnnl_primitive_get_primitive_desc(primitive, &chosen);
  for (int i = 0; i < MAX_ARGUMENTS && !status; i++) {
    if (!arguments[i].address) continue;
    const borrowed_desc desc =
        dnnl_primitive_desc_query_md(chosen, dnnl_query_exec_arg_md, arguments[i].role);
    if (!desc || dnnl_memory_desc_get_size(desc) == 0) continue;
    bound[count].arg = arguments[i].role;
    status = dnnl_memory_create(&bound[count].memory, desc, engine, (void *)arguments[i].address);
    if (!status) count++;
  }
  if (!status) status = dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
  if (!status) status = dnnl_primitive_execute(primitive, stream, count, bound);
  if (!status) status = dnnl_stream_wait(stream);

  if (stream) dnnl_stream_destroy(stream);
  while (count > 0) dnnl_memory_destroy(bound[--count].memory);
  restore_threads(threads);
  return status == dnnl_success;
}

bool etude_primitive_run(const etude_primitive *primitive, etude_primitive_operands operands,
                         void *scratch) {
  const bool input_grad = primitive->problem.kernel == ETUDE_KERNEL_CONV_INPUT_GRAD;
  const bool weight_grad = primitive->problem.kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  const argument arguments[MAX_ARGUMENTS] = {
      {input_grad ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, operands.x},
      {weight_grad ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, operands.weights},
      {weight_grad ? DNNL_ARG_DIFF_BIAS : DNNL_ARG_BIAS, operands.bias},
      {input_grad || weight_grad ? DNNL_ARG_DIFF_DST : DNNL_ARG_DST, operands.y},
      {DNNL_ARG_SCRATCHPAD, scratch},
  };
  return execute(primitive->engine, primitive->compute, arguments);
}

bool etude_primitive_repack(const etude_primitive *primitive, void *to, const void *from,
                            void *scratch) {
  const argument arguments[MAX_ARGUMENTS] = {
      {DNNL_ARG_FROM, from},
      {DNNL_ARG_TO, to},
      {DNNL_ARG_SCRATCHPAD, scratch},
  };
  return execute(primitive->engine, primitive->repack, arguments);
}

etude_status etude_primitive_failure(etude_cpu *cpu) {
  return etude_fail(cpu->error, ETUDE_ERR_DEVICE, "oneDNN failed to run a matmul or convolution");
}
