/* What the back end relies on in CUDA and cuBLASLt. It runs on the doubles and on hardware, so a
 * misreading that the doubles share with the back end shows on the first real card. For cuDNN,
 * kernels_test.c does that. */
#include "cuda/device/launch.cuh"

#include <cublasLt.h>

#include "support/cmocka.h"

#define OK(call) assert_int_equal(call, 0)

namespace {

constexpr int COUNT = 64;
constexpr size_t BYTES = COUNT * sizeof(float);

/** Both start as zeros. */
struct {
  cudaStream_t stream;
  float *device, *host;
} bench;

int set_up(void ** /*state*/) {
  OK(cudaStreamCreateWithFlags(&bench.stream, cudaStreamNonBlocking));
  OK(cudaMalloc(&bench.device, BYTES));
  OK(cudaHostAlloc(&bench.host, BYTES, cudaHostAllocMapped));
  memset(bench.host, 0, BYTES);
  OK(cudaMemsetAsync(bench.device, 0, BYTES, bench.stream));
  return cudaStreamSynchronize(bench.stream);
}

int tear_down(void ** /*state*/) {
  OK(cudaFree(bench.device));
  OK(cudaFreeHost(bench.host));
  return cudaStreamDestroy(bench.stream);
}

const float *downloaded() {
  OK(cudaMemcpyAsync(bench.host, bench.device, BYTES, cudaMemcpyDeviceToHost, bench.stream));
  OK(cudaStreamSynchronize(bench.stream));
  return bench.host;
}

/** Appends a decimal digit to each value, which so records the order of launches. */
struct appending {
  float *values;
  int64_t digit;
};

__global__ void append(const __grid_constant__ appending p) {
  p.values[threadIdx.x] = p.values[threadIdx.x] * 10 + float(p.digit);
}

void launch(appending parameters) {
  void *first = &parameters;
  OK(cudaLaunchKernel(ETUDE_CUDA_HANDLE(append), dim3(1), dim3(COUNT), &first, 0, bench.stream));
  parameters.digit = -1; /* a launch has taken its copy */
}

template <class Work> cudaGraph_t captured(Work work) {
  cudaGraph_t graph = nullptr;
  OK(cudaStreamBeginCapture(bench.stream, cudaStreamCaptureModeThreadLocal));
  work();
  OK(cudaStreamEndCapture(bench.stream, &graph));
  return graph;
}

void memory_is_aligned_and_a_shortage_passes(void ** /*state*/) {
  void *huge = nullptr;
  assert_int_equal(uintptr_t(bench.device) % ETUDE_DEVICE_ALIGNMENT, 0);
  assert_int_equal(cudaMalloc(&huge, size_t(1) << 50), cudaErrorMemoryAllocation);
  assert_int_equal(cudaGetLastError(), cudaErrorMemoryAllocation);
  OK(cudaGetLastError());
  launch({bench.device, 1});
  assert_true(downloaded()[0] == 1);
}

void an_event_orders_two_streams_and_can_be_recorded_again(void ** /*state*/) {
  cudaStream_t other = nullptr;
  cudaEvent_t copied = nullptr;
  OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  OK(cudaEventCreateWithFlags(&copied, cudaEventDisableTiming));
  bench.host[0] = 7;
  OK(cudaMemcpyAsync(bench.device, bench.host, BYTES, cudaMemcpyHostToDevice, other));
  OK(cudaEventRecord(copied, other));
  OK(cudaStreamWaitEvent(bench.stream, copied, 0));
  OK(cudaEventRecord(copied, bench.stream));
  launch({bench.device, 1});
  assert_true(downloaded()[0] == 71);
  OK(cudaEventDestroy(copied));
  OK(cudaStreamDestroy(other));
}

void a_kernel_writes_mapped_memory_for_the_host(void ** /*state*/) {
  float *mapped = nullptr;
  OK(cudaHostGetDevicePointer(&mapped, bench.host, 0));
  launch({mapped, 4});
  OK(cudaStreamSynchronize(bench.stream));
  assert_true(bench.host[COUNT - 1] == 4);
}

void an_update_of_a_graph_spares_the_launches_before_it(void ** /*state*/) {
  cudaGraphNode_t second = nullptr;
  cudaGraph_t graph = captured([&] {
    launch({bench.device, 1});
    launch({bench.device, 2});
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaGraphNode_t *leaves = nullptr;
    size_t count = 0;
    OK(cudaStreamGetCaptureInfo(bench.stream, &status, nullptr, nullptr, &leaves, nullptr, &count));
    assert_true(status == cudaStreamCaptureStatusActive && count == 1);
    second = leaves[0];
    launch({bench.device, 3});
  });
  assert_true(downloaded()[0] == 0);

  cudaGraphExec_t ready = nullptr;
  OK(cudaGraphInstantiate(&ready, graph, 0));
  OK(cudaGraphLaunch(ready, bench.stream));
  appending changed = {bench.device, 9};
  void *first = &changed;
  const cudaKernelNodeParams update = {
      const_cast<void *>(static_cast<const void *>(ETUDE_CUDA_HANDLE(append))),
      dim3(1),
      dim3(COUNT),
      0,
      &first,
      nullptr};
  OK(cudaGraphExecKernelNodeSetParams(ready, second, &update));
  OK(cudaGraphLaunch(ready, bench.stream));

  /* A graph may be destroyed while it runs. */
  OK(cudaGraphExecDestroy(ready));
  OK(cudaGraphDestroy(graph));
  assert_true(downloaded()[0] == 123193);
}

void a_spoiled_capture_runs_nothing_and_leaves_the_stream_usable(void ** /*state*/) {
  cudaGraph_t graph = nullptr;
  void *memory = nullptr;
  OK(cudaStreamBeginCapture(bench.stream, cudaStreamCaptureModeThreadLocal));
  launch({bench.device, 1});
  assert_int_equal(cudaMalloc(&memory, 1), cudaErrorStreamCaptureUnsupported);
  assert_int_equal(cudaStreamEndCapture(bench.stream, &graph), cudaErrorStreamCaptureInvalidated);
  assert_null(graph);
  (void)cudaGetLastError();
  launch({bench.device, 2});
  assert_true(downloaded()[0] == 2);
}

/** D [4, 4] = A^T B + bias, for A and B [2, 4], all by columns and in one block of memory. */
struct product {
  enum { A = 0, B = 8, BIAS = 16, OTHER_BIAS = 20, D = 24 };
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatrixLayout_t operand = nullptr, result = nullptr;
  cublasLtMatmulHeuristicResult_t choice = {};

  template <class T> void set(cublasLtMatmulDescAttributes_t name, T value) const {
    OK(cublasLtMatmulDescSetAttribute(operation, name, &value, sizeof value));
  }

  product() {
    OK(cublasLtCreate(&handle));
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bench.device + OTHER_BIAS);
    OK(cublasLtMatrixLayoutCreate(&operand, CUDA_R_32F, 2, 4, 2));
    OK(cublasLtMatrixLayoutCreate(&result, CUDA_R_32F, 4, 4, 4));

    cublasLtMatmulPreference_t wishes = nullptr;
    const uint32_t alignment = 16;
    OK(cublasLtMatmulPreferenceCreate(&wishes));
    for (auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      OK(cublasLtMatmulPreferenceSetAttribute(wishes, name, &alignment, sizeof alignment));
    int found = 0;
    OK(cublasLtMatmulAlgoGetHeuristic(handle, operation, operand, operand, result, result, wishes,
                                      1, &choice, &found));
    assert_int_equal(found, 1);
    OK(cublasLtMatmulPreferenceDestroy(wishes));
  }

  ~product() {
    (void)cublasLtMatrixLayoutDestroy(operand);
    (void)cublasLtMatrixLayoutDestroy(result);
    (void)cublasLtMatmulDescDestroy(operation);
    (void)cublasLtDestroy(handle);
  }

  void run(int bias, float beta) const {
    const float alpha = 1;
    float *at = bench.device;
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at + bias);
    OK(cublasLtMatmul(handle, operation, &alpha, at + A, operand, at + B, operand, &beta, at + D,
                      result, at + D, result, &choice.algo, nullptr, 0, bench.stream));
  }
};

void a_product_lies_by_columns_and_a_graph_keeps_its_arguments(void ** /*state*/) {
  for (int i = 0; i < COUNT; i++) bench.host[i] = i < product::D ? float(i) : NAN;
  OK(cudaMemcpyAsync(bench.device, bench.host, BYTES, cudaMemcpyHostToDevice, bench.stream));
  const product multiply;
  multiply.run(product::BIAS, 0);

  /* Row 1 of column 2, with that row's bias. A beta of 0 ignores the NaN. */
  constexpr int PLACE = product::D + 2 * 4 + 1;
  constexpr float ONCE = 2 * 12 + 3 * 13 + 17;
  assert_true(downloaded()[PLACE] == ONCE);

  cudaGraph_t graph = captured([&] { multiply.run(product::BIAS, 1); });
  cudaGraphExec_t ready = nullptr;
  OK(cudaGraphInstantiate(&ready, graph, 0));
  multiply.run(product::OTHER_BIAS, 0);
  OK(cudaGraphLaunch(ready, bench.stream));
  assert_true(downloaded()[PLACE] == (ONCE + 4) + ONCE);
  OK(cudaGraphExecDestroy(ready));
  OK(cudaGraphDestroy(graph));
}

} // namespace

#define CONTRACT(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main() {
  const CMUnitTest tests[] = {
      CONTRACT(memory_is_aligned_and_a_shortage_passes),
      CONTRACT(an_event_orders_two_streams_and_can_be_recorded_again),
      CONTRACT(a_kernel_writes_mapped_memory_for_the_host),
      CONTRACT(an_update_of_a_graph_spares_the_launches_before_it),
      CONTRACT(a_spoiled_capture_runs_nothing_and_leaves_the_stream_usable),
      CONTRACT(a_product_lies_by_columns_and_a_graph_keeps_its_arguments),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
