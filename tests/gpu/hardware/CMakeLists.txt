# Programs that need a real GPU. Here they are only built, and scripts/gpu-check runs them.
if(NOT TARGET etude_cuda)
  return()
endif()

add_executable(contracts_on_hardware ../contracts.cu)
target_include_directories(contracts_on_hardware PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(contracts_on_hardware PRIVATE -std=c++20)
target_link_libraries(contracts_on_hardware PRIVATE etude_cuda_libraries ${ETUDE_CUDART_LIBRARY}
                      PkgConfig::CMOCKA)

add_executable(describe_card describe_card.c)
target_link_libraries(describe_card PRIVATE etude_cuda_libraries)
