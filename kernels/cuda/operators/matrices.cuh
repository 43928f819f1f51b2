/* Batches of matrices, and how they are brought into a form that cuBLASLt takes. */
#ifndef ETUDE_CUDA_OPERATORS_MATRICES_CUH
#define ETUDE_CUDA_OPERATORS_MATRICES_CUH

#include "cuda/operators/operators.cuh"

namespace etude_cuda {

/** The fast kernels for tensor cores need lines of whole 16-byte words. */
inline int64_t padded(int64_t size) {
  constexpr int64_t MULTIPLE = 8;
  return divide_up(size, MULTIPLE) * MULTIPLE;
}

struct matrices {
  array data;
  int64_t count, rows, columns, row_stride, column_stride;
  walk to_matrix;

  INLINE int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    return to_matrix.offset(matrix) + row * row_stride + column * column_stride;
  }

  bool lies_by_columns() const;
  matrices transposed() const;

  /** These matrices and these of their rows. They must lie evenly apart. */
  matrices part(int64_t first, int64_t taken, int64_t first_row, int64_t taken_rows) const;
};

/** Of the last two axes. */
matrices matrices_of(tensor x);

/** Row-major, in memory that has room for them. */
matrices matrices_in(array memory, int64_t count, int64_t rows, int64_t columns);

/** Row-major, in the workspace. */
matrices new_matrices(etude_cuda_job *job, etude_dtype dtype, int64_t count, int64_t rows,
                      int64_t columns);

/** Writes all of `to`, with zeros where it is the larger. The types may differ. */
void copy_matrices(etude_cuda_job *job, const matrices &from, const matrices &to);

/** x itself if it has these sizes and cuBLASLt can read it, or else a copy padded with zeros. */
matrices as_operand(etude_cuda_job *job, const matrices &x, int64_t rows, int64_t columns);

/** See etude_cuda_queue_product. */
bool multiply(etude_cuda_job *job, const matrices &a, const matrices &b, const matrices &y,
              bool accumulates = false, const void *bias = nullptr);

} // namespace etude_cuda

#endif
