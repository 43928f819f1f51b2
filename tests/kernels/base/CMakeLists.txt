foreach(name allocator cgroup dtype host_memory layout random threads)
  etude_c_test(${name} etude_kernels)
endforeach()
etude_c_test(deferred_backend etude_kernels ${PROJECT_SOURCE_DIR}/tests/support/deferred_backend.c)
