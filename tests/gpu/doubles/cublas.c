/* cuBLASLt's handle, heuristic and product, from its real descriptors. The rules are those of the
 * manual's section on cublasLtMatmul. */
#include "gpu/doubles/memory.h"
#include "gpu/doubles/numbers.h"
#include "gpu/doubles/streams.h"

#include <cublasLt.h>

#include <stdlib.h>
#include <string.h>

enum { A, B, C, D, OPERANDS, WORKSPACE_ALIGNMENT = 256, WORKSPACE_BYTES = 4096 };

/** Its sizes and steps are those after any transposing. */
typedef struct matrix {
  cudaDataType_t type;
  int32_t batches;
  int64_t rows, columns, row_step, column_step, batch_step;
} matrix;

typedef struct problem {
  matrix of[OPERANDS];
  cublasComputeType_t compute;
  cudaDataType_t scale;
  uint32_t epilogue;
  const void *bias;
} problem;

/** What the heuristic was told, which its algorithm relies on. */
typedef struct algorithm {
  uint32_t alignments[OPERANDS];
  uint64_t bias_alignment, workspace_bytes;
  int64_t sizes[3];
} algorithm;

typedef struct product {
  problem is;
  double alpha, beta;
  const void *a, *b, *c;
  void *d, *workspace;
  size_t workspace_bytes;
} product;

#define GET(kind, source, name, target)                                                            \
  if (cublasLt##kind##GetAttribute(source, name, &(target), sizeof(target), &(size_t){0}))         \
  doubles_abort("cuBLASLt does not give " #name)

static bool read_matrix(cublasLtMatrixLayout_t layout, int32_t operation, matrix *out) {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading = 0;
  int32_t order = 0;
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_TYPE, out->type);
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, order);
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ROWS, rows);
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_COLS, columns);
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_LD, leading);
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, out->batches);
  GET(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, out->batch_step);
  if (order != CUBLASLT_ORDER_COL) doubles_abort("this order of a matrix is unknown");
  leading += doubles_settings.leading_error;

  const bool transposes = operation == CUBLAS_OP_T;
  out->rows = transposes ? columns : rows;
  out->columns = transposes ? rows : columns;
  out->row_step = transposes ? leading : 1;
  out->column_step = transposes ? 1 : leading;
  return rows > 0 && columns > 0 && leading >= rows && out->batch_step >= 0;
}

static bool has_known_types(const problem *is) {
  const cudaDataType_t operand = is->of[A].type;
  const cudaDataType_t result = is->of[D].type;
  if (is->of[B].type != operand || is->of[C].type != result) return false;
  if (is->compute == CUBLAS_COMPUTE_64F)
    return is->scale == CUDA_R_64F && operand == CUDA_R_64F && result == CUDA_R_64F;
  if (is->scale != CUDA_R_32F || operand == CUDA_R_64F) return false;
  if (is->compute == CUBLAS_COMPUTE_32F_FAST_TF32)
    return operand == CUDA_R_32F && result == operand;
  return is->compute == CUBLAS_COMPUTE_32F && (result == operand || result == CUDA_R_32F);
}

static cublasStatus_t read_problem(cublasLtMatmulDesc_t operation,
                                   const cublasLtMatrixLayout_t layouts[OPERANDS], problem *is) {
  int32_t operations[OPERANDS] = {0};
  GET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSA, operations[A]);
  GET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSB, operations[B]);
  GET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, is->compute);
  GET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE, is->scale);
  GET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, is->epilogue);
  GET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, is->bias);
  if (is->epilogue == CUBLASLT_EPILOGUE_DEFAULT)
    is->bias = NULL;
  else if (is->epilogue != CUBLASLT_EPILOGUE_BIAS || !is->bias)
    doubles_abort("this epilogue is unknown");

  const matrix *of = is->of;
  for (int i = 0; i < OPERANDS; i++)
    if (!read_matrix(layouts[i], operations[i], &is->of[i]) || of[i].batches != of[A].batches)
      return CUBLAS_STATUS_INVALID_VALUE;
  for (int i = C; i <= D; i++)
    if (of[A].columns != of[B].rows || of[i].rows != of[A].rows || of[i].columns != of[B].columns)
      return CUBLAS_STATUS_INVALID_VALUE;
  return has_known_types(is) && of[A].batches <= UINT16_MAX ? CUBLAS_STATUS_SUCCESS
                                                            : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  if (doubles_fails(__func__)) return CUBLAS_STATUS_ALLOC_FAILED;
  *lightHandle = doubles_allocate(1);
  doubles_counts.objects++;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  free(lightHandle);
  doubles_counts.objects--;
  return CUBLAS_STATUS_SUCCESS;
}

static algorithm algorithm_for(const problem *is, cublasLtMatmulPreference_t wishes) {
  algorithm chosen = {.sizes = {is->of[D].rows, is->of[D].columns, is->of[A].columns}};
  for (unsigned i = 0; i < OPERANDS; i++)
    GET(MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i,
        chosen.alignments[i]);
  GET(MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, chosen.workspace_bytes);
  if (chosen.workspace_bytes > WORKSPACE_BYTES) chosen.workspace_bytes = WORKSPACE_BYTES;
  const uintptr_t bits = (uintptr_t)is->bias | WORKSPACE_ALIGNMENT;
  chosen.bias_alignment = bits & -bits;
  return chosen;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
  if (doubles_fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  if (!lightHandle || requestedAlgoCount < 1) return CUBLAS_STATUS_INVALID_VALUE;
  problem is = {0};
  const cublasStatus_t status =
      read_problem(operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &is);
  if (status) return status;

  const algorithm chosen = algorithm_for(&is, preference);
  _Static_assert(sizeof chosen <= sizeof heuristicResultsArray->algo, "it is kept there");
  *heuristicResultsArray =
      (cublasLtMatmulHeuristicResult_t){.workspaceSize = chosen.workspace_bytes};
  memcpy(&heuristicResultsArray->algo, &chosen, sizeof chosen);
  *returnAlgoCount = is.bias && doubles_settings.refuses_bias ? 0 : 1;
  return CUBLAS_STATUS_SUCCESS;
}

static int64_t index_of(const matrix *of, int64_t batch, int64_t row, int64_t column) {
  return batch * of->batch_step + row * of->row_step + column * of->column_step;
}

/* By columns. */
static double *gathered(const problem *is, int operand, const void *elements, int64_t batch) {
  const matrix *of = &is->of[operand];
  double *values = doubles_allocate((size_t)(of->rows * of->columns) * sizeof *values);
  for (int64_t i = 0; i < of->rows * of->columns; i++) {
    values[i] = doubles_load(of->type, elements, index_of(of, batch, i % of->rows, i / of->rows));
    if (is->compute == CUBLAS_COMPUTE_32F_FAST_TF32) values[i] = doubles_as_tf32(values[i]);
  }
  return values;
}

static void store_column(const product *call, int64_t batch, int64_t column, const double *sums) {
  const matrix *c = &call->is.of[C];
  const matrix *d = &call->is.of[D];
  for (int64_t row = 0; row < d->rows; row++) {
    double value = call->alpha * sums[row];
    if (call->beta != 0)
      value += call->beta * doubles_load(c->type, call->c, index_of(c, batch, row, column));
    if (call->is.bias) value += doubles_load(d->type, call->is.bias, row);
    doubles_store(d->type, call->d, index_of(d, batch, row, column), value);
  }
}

static void multiply(const void *details) {
  const product *call = details;
  const int64_t rows = call->is.of[D].rows;
  const int64_t depth = call->is.of[A].columns;
  if (doubles_settings.dry) return;
  doubles_scribble(call->workspace, call->workspace_bytes);
  double *restrict sums = doubles_allocate((size_t)rows * sizeof *sums);
  for (int64_t batch = 0; batch < call->is.of[D].batches; batch++) {
    double *a = gathered(&call->is, A, call->a, batch);
    double *b = gathered(&call->is, B, call->b, batch);
    for (int64_t column = 0; column < call->is.of[D].columns; column++) {
      memset(sums, 0, (size_t)rows * sizeof *sums);
      for (int64_t k = 0; k < depth; k++)
        for (int64_t row = 0; row < rows; row++)
          sums[row] += a[k * rows + row] * b[column * depth + k];
      store_column(call, batch, column, sums);
    }
    free(a);
    free(b);
  }
  free(sums);
}

static size_t extent_of(const matrix *of) {
  const int64_t last = index_of(of, of->batches - 1, of->rows - 1, of->columns - 1);
  return (size_t)(last + 1) * doubles_bytes_of(of->type);
}

static void expect_memory(const product *call, const algorithm *chosen) {
  const matrix *of = call->is.of;
  const void *addresses[OPERANDS] = {call->a, call->b, call->c, call->d};
  for (int i = 0; i < OPERANDS; i++) {
    doubles_expect_device(addresses[i], extent_of(&of[i]), chosen->alignments[i], "a matrix");
    const size_t apart = (size_t)of[i].batch_step * doubles_bytes_of(of[i].type);
    if (of[i].batches > 1 && apart % chosen->alignments[i])
      doubles_abort("the later matrices of a batch are not aligned");
  }
  if (call->is.bias)
    doubles_expect_device(call->is.bias, (size_t)of[D].rows * doubles_bytes_of(of[D].type),
                          chosen->bias_alignment, "a bias");
  if (chosen->workspace_bytes)
    doubles_expect_device(call->workspace, chosen->workspace_bytes, WORKSPACE_ALIGNMENT,
                          "cuBLASLt's workspace");
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t Adesc,
                              const void *b, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *c, cublasLtMatrixLayout_t Cdesc, void *d,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
  if (doubles_fails(__func__)) return CUBLAS_STATUS_EXECUTION_FAILED;
  product call = {.a = a, .b = b, .c = c, .d = d, .workspace = workspace};
  const cublasStatus_t status =
      read_problem(computeDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &call.is);
  if (status) return status;
  algorithm chosen;
  memcpy(&chosen, algo, sizeof chosen);
  if (!lightHandle || workspaceSizeInBytes < chosen.workspace_bytes)
    return CUBLAS_STATUS_INVALID_VALUE;
  const matrix *of = call.is.of;
  if (chosen.sizes[0] != of[D].rows || chosen.sizes[1] != of[D].columns ||
      chosen.sizes[2] != of[A].columns)
    doubles_abort("an algorithm was chosen for other sizes");
  expect_memory(&call, &chosen);

  call.alpha = doubles_load(call.is.scale, alpha, 0);
  call.beta = doubles_load(call.is.scale, beta, 0);
  call.workspace_bytes = chosen.workspace_bytes;
  return doubles_launch(stream, doubles_new_work(multiply, &call, sizeof call))
             ? CUBLAS_STATUS_EXECUTION_FAILED
             : CUBLAS_STATUS_SUCCESS;
}
