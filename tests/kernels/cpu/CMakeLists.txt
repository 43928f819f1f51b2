foreach(name cpu_backend elementary fusion norms vector_kernels widened)
  etude_c_test(${name} etude_kernels program.c)
endforeach()

add_subdirectory(products)
