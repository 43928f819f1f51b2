etude_c_test(tuned_matmul etude_kernels harness.c)
etude_c_test(tuned_conv etude_kernels harness.c)
