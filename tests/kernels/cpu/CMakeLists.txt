foreach(name cpu_backend division elementary fusion norms vector_kernels widened)
  etude_c_test(${name} etude_test_programs)
endforeach()
target_link_options(division_test PRIVATE LINKER:--wrap=etude_threads_run)

add_subdirectory(products)
