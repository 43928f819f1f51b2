/* Matrix products on cuBLASLt. Its matrices lie by columns, so it sees the transpose of one that
 * lies by rows, and is asked for y^T = b^T a^T. */
#include "cuda/host/device.h"

#include <inttypes.h>

typedef struct product_key {
  etude_cuda_product_shape shape;
  int64_t has_bias, tf32, alignment;
} product_key;

typedef struct product_plan {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, y;
  cublasLtMatmulAlgo_t algorithm;
  bool found;
} product_plan;

static etude_status check(etude_cuda_device *device, cublasStatus_t result, const char *function) {
  if (!result) return ETUDE_OK;
  const etude_status status =
      result == CUBLAS_STATUS_ALLOC_FAILED ? ETUDE_ERR_MEMORY : ETUDE_ERR_DEVICE;
  return etude_fail(device->error, status, "cuBLASLt failed in %s: %s", function,
                    cublasLtGetStatusString(result));
}

#define CUBLAS(device, function, ...) check(device, function(__VA_ARGS__), #function)
#define SET(device, kind, target, name, value)                                                     \
  CUBLAS(device, cublasLt##kind##SetAttribute, target, name, &(value), sizeof(value))

static cudaDataType_t type_of(etude_dtype dtype) {
  if (dtype == ETUDE_FLOAT16) return CUDA_R_16F;
  if (dtype == ETUDE_BFLOAT16) return CUDA_R_16BF;
  return dtype == ETUDE_FLOAT64 ? CUDA_R_64F : CUDA_R_32F;
}

static etude_status describe_matrix(etude_cuda_device *device, const etude_cuda_matrix *matrix,
                                    etude_dtype dtype, const int64_t sizes[3],
                                    cublasLtMatrixLayout_t *out) {
  enum { BATCHES, ROWS, COLUMNS };
  const int64_t along = sizes[matrix->by_columns ? ROWS : COLUMNS];
  const int64_t across = sizes[matrix->by_columns ? COLUMNS : ROWS];
  ETUDE_TRY(CUBLAS(device, cublasLtMatrixLayoutCreate, out, type_of(dtype), (uint64_t)along,
                   (uint64_t)across, matrix->leading_stride));
  const int32_t batches = (int32_t)sizes[BATCHES];
  if (batches == 1) return ETUDE_OK;
  ETUDE_TRY(SET(device, MatrixLayout, *out, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batches));
  return SET(device, MatrixLayout, *out, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
             matrix->batch_stride);
}

static etude_status point_at_bias(etude_cuda_device *device, const product_plan *plan,
                                  const void *bias) {
  return SET(device, MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
}

static etude_status describe_operation(etude_cuda_device *device, const product_key *key,
                                       product_plan *plan) {
  const bool is_double = key->shape.operand_type == ETUDE_FLOAT64;
  const cublasComputeType_t single = key->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  ETUDE_TRY(CUBLAS(device, cublasLtMatmulDescCreate, &plan->operation,
                   is_double ? CUBLAS_COMPUTE_64F : single, is_double ? CUDA_R_64F : CUDA_R_32F));

  const int32_t first = key->shape.b.by_columns ? CUBLAS_OP_T : CUBLAS_OP_N;
  const int32_t second = key->shape.a.by_columns ? CUBLAS_OP_T : CUBLAS_OP_N;
  ETUDE_TRY(SET(device, MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_TRANSA, first));
  ETUDE_TRY(SET(device, MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_TRANSB, second));
  if (!key->has_bias) return ETUDE_OK;

  /* The heuristic reads the bias's alignment from its address. */
  const uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS;
  ETUDE_TRY(SET(device, MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
  return point_at_bias(device, plan, device->scratch + key->alignment);
}

/* A sum that is split must be finished in float32, and in a fixed order. */
static etude_status state_wishes(etude_cuda_device *device, const product_key *key,
                                 cublasLtMatmulPreference_t wishes) {
  const uint64_t workspace = ETUDE_CUDA_SCRATCH_BYTES;
  const uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  const uint32_t alignment = (uint32_t)key->alignment;
  ETUDE_TRY(
      SET(device, MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace));
  ETUDE_TRY(
      SET(device, MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes));
  static const cublasLtMatmulPreferenceAttributes_t ALIGNMENTS[] = {
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
      CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  for (size_t i = 0; i < ETUDE_COUNT_OF(ALIGNMENTS); i++)
    ETUDE_TRY(SET(device, MatmulPreference, wishes, ALIGNMENTS[i], alignment));
  return ETUDE_OK;
}

/* The heuristic's first choice: timing the candidates would make runs differ. */
static etude_status take_first_choice(etude_cuda_device *device, cublasLtMatmulPreference_t wishes,
                                      product_plan *plan) {
  cublasLtMatmulHeuristicResult_t choice = {0};
  int count = 0;
  const cublasStatus_t result =
      cublasLtMatmulAlgoGetHeuristic(device->cublas, plan->operation, plan->b, plan->a, plan->y,
                                     plan->y, wishes, 1, &choice, &count);
  if (result == CUBLAS_STATUS_NOT_SUPPORTED) return ETUDE_OK;
  plan->found = count > 0 && choice.state == CUBLAS_STATUS_SUCCESS;
  plan->algorithm = choice.algo;
  return check(device, result, "cublasLtMatmulAlgoGetHeuristic");
}

static etude_status make_plan(etude_cuda_device *device, const void *wanted, void *made) {
  const product_key *key = wanted;
  const etude_cuda_product_shape *shape = &key->shape;
  product_plan *plan = made;
  const int64_t of_a[] = {shape->batches, shape->rows, shape->depth};
  const int64_t of_b[] = {shape->batches, shape->depth, shape->columns};
  const int64_t of_y[] = {shape->batches, shape->rows, shape->columns};
  ETUDE_TRY(describe_matrix(device, &shape->a, shape->operand_type, of_a, &plan->a));
  ETUDE_TRY(describe_matrix(device, &shape->b, shape->operand_type, of_b, &plan->b));
  ETUDE_TRY(describe_matrix(device, &shape->y, shape->result_type, of_y, &plan->y));
  ETUDE_TRY(describe_operation(device, key, plan));

  cublasLtMatmulPreference_t wishes = NULL;
  ETUDE_TRY(CUBLAS(device, cublasLtMatmulPreferenceCreate, &wishes));
  etude_status status = state_wishes(device, key, wishes);
  if (!status) status = take_first_choice(device, wishes, plan);
  (void)cublasLtMatmulPreferenceDestroy(wishes);
  return status;
}

static void destroy_plan(void *made) {
  const product_plan *plan = made;
  if (plan->operation) (void)cublasLtMatmulDescDestroy(plan->operation);
  if (plan->a) (void)cublasLtMatrixLayoutDestroy(plan->a);
  if (plan->b) (void)cublasLtMatrixLayoutDestroy(plan->b);
  if (plan->y) (void)cublasLtMatrixLayoutDestroy(plan->y);
}

static const etude_cuda_library cublas = {sizeof(product_key), sizeof(product_plan), make_plan,
                                          destroy_plan};

/* Of the first element of every matrix. */
static int64_t alignment_of(const etude_cuda_product *product) {
  const etude_cuda_product_shape *shape = &product->shape;
  uintptr_t bits = ETUDE_DEVICE_ALIGNMENT | (uintptr_t)product->a | (uintptr_t)product->b |
                   (uintptr_t)product->y | (uintptr_t)product->bias;
  if (shape->batches > 1) {
    bits |= (uintptr_t)(shape->a.batch_stride | shape->b.batch_stride) *
            etude_dtype_bytes(shape->operand_type);
    bits |= (uintptr_t)shape->y.batch_stride * etude_dtype_bytes(shape->result_type);
  }
  return (int64_t)(bits & -bits);
}

static etude_status plan_for(etude_cuda_device *device, const etude_cuda_product *product,
                             const product_plan **plan) {
  const product_key key = {
      .shape = product->shape,
      .has_bias = product->bias != NULL,
      .tf32 = device->backend.modes.tf32 && product->shape.operand_type == ETUDE_FLOAT32,
      .alignment = alignment_of(product),
  };
  return etude_cuda_plan_for(device, &cublas, &key, (const void **)plan);
}

static etude_status multiply(etude_cuda_device *device, const void *parameters) {
  static const float SINGLES[] = {0, 1};
  static const double DOUBLES[] = {0, 1};
  const etude_cuda_product *product = parameters;
  const bool is_double = product->shape.operand_type == ETUDE_FLOAT64;
  const int kept = product->shape.accumulates ? 1 : 0;
  const void *alpha = is_double ? (const void *)&DOUBLES[1] : &SINGLES[1];
  const void *beta = is_double ? (const void *)&DOUBLES[kept] : &SINGLES[kept];

  const product_plan *plan = NULL;
  ETUDE_TRY(plan_for(device, product, &plan));
  if (product->bias) ETUDE_TRY(point_at_bias(device, plan, product->bias));
  return CUBLAS(device, cublasLtMatmul, device->cublas, plan->operation, alpha, product->b, plan->b,
                product->a, plan->a, beta, product->y, plan->y, product->y, plan->y,
                &plan->algorithm, device->scratch, ETUDE_CUDA_SCRATCH_BYTES,
                device->streams.compute);
}

bool etude_cuda_queue_product(etude_cuda_job *job, const etude_cuda_product *product) {
  const product_plan *plan = NULL;
  if (!job->status) job->status = plan_for(job->device, product, &plan);
  if (!plan) return true;
  if (plan->found) {
    etude_cuda_queue_library(job, multiply, product, sizeof *product);
    return true;
  }
  if (product->bias) return false;
  const etude_cuda_product_shape *shape = &product->shape;
  job->status = etude_fail(job->device->error, ETUDE_ERR_DEVICE,
                           "cuBLASLt has no way to do %" PRId64 " products of %s[%" PRId64
                           ", %" PRId64 "] and [%" PRId64 ", %" PRId64 "]",
                           shape->batches, etude_dtype_names[shape->operand_type], shape->rows,
                           shape->depth, shape->depth, shape->columns);
  return true;
}
