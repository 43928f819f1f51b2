add_library(etude_kernels STATIC)
target_include_directories(etude_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} include)
target_link_libraries(etude_kernels PUBLIC Threads::Threads m)

add_subdirectory(base)
add_subdirectory(reference)
add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(mpi)
