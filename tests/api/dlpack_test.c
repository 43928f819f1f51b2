#define WITHOUT_LUA
#include "api/support.h"

#include <dlpack/dlpack.h>

static void count_deletion(DLManagedTensor *managed) {
  count_release(managed->manager_ctx);
}

static void a_strided_tensor_goes_in_and_out_without_a_copy(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  int32_t values[] = {0, 1, 2, 3, 4, 5, 6};
  int deletions = 0;
  DLManagedTensor given = {{values,
                            {kDLCPU, 0},
                            2,
                            {kDLInt, 32, 1},
                            (int64_t[]){2, 2},
                            (int64_t[]){1, 4},
                            sizeof *values},
                           &deletions,
                           count_deletion};
  etude_tensor *x = NULL;
  int32_t read[4];
  assert_ok(ctx, etude_tensor_from_dlpack(ctx, &given, &x));
  assert_ok(ctx, etude_tensor_read(ctx, x, ETUDE_INT32, read, 4));
  assert_memory_equal(read, ((int32_t[]){1, 5, 2, 6}), sizeof read);

  DLManagedTensor *shared = NULL;
  assert_ok(ctx, etude_tensor_to_dlpack(ctx, x, &shared));
  etude_tensor_release(ctx, x);
  assert_ok(ctx, etude_synchronize(ctx));
  assert_ptr_equal(shared->dl_tensor.data, &values[1]);
  assert_true(shared->dl_tensor.strides[1] == 4 && shared->dl_tensor.dtype.code == kDLInt);
  assert_int_equal(deletions, 0);
  shared->deleter(shared);
  assert_int_equal(deletions, 1);

  given.dl_tensor.strides[0] = -1;
  assert_fails(ctx, etude_tensor_from_dlpack(ctx, &given, &x), ETUDE_ERR_ARGUMENT,
               "negative stride");
  given.dl_tensor.dtype.bits = 16;
  assert_fails(ctx, etude_tensor_from_dlpack(ctx, &given, &x), ETUDE_ERR_ARGUMENT, "type");
  assert_int_equal(deletions, 3);
}

static void a_result_is_computed_before_it_is_shared(void **state) {
  etude_context *ctx = ((host *)*state)->ctx;
  etude_tensor *x = NULL;
  DLManagedTensor *shared = NULL;
  assert_ok(ctx, etude_tensor_full(ctx, 2.5, ETUDE_FLOAT64, SHAPE(3), &x));
  assert_ok(ctx, etude_tensor_to_dlpack(ctx, x, &shared));
  etude_tensor_release(ctx, x);
  assert_true(((const double *)shared->dl_tensor.data)[2] == 2.5);
  shared->deleter(shared);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(a_strided_tensor_goes_in_and_out_without_a_copy),
      host_test(a_result_is_computed_before_it_is_shared),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
