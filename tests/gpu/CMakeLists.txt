if(NOT ETUDE_HAS_CUDA)
  return()
endif()

# Without sanitizers, which would take the emulator's own switching for the kernels' faults.
file(GLOB sources CONFIGURE_DEPENDS doubles/*.c emulator/*.c)
add_library(etude_doubles OBJECT ${sources})
target_include_directories(etude_doubles PUBLIC ..)
target_compile_options(etude_doubles PRIVATE -O3 -fno-sanitize=all)
target_compile_definitions(etude_doubles PRIVATE
                           DOUBLES_CARD_FILE="${CMAKE_CURRENT_SOURCE_DIR}/doubles/h100.json")
target_link_libraries(etude_doubles PUBLIC etude_cuda_libraries PkgConfig::LUA m)
foreach(function CreateDescriptor DestroyDescriptor SetAttribute GetAttribute Finalize)
  target_link_options(etude_doubles INTERFACE LINKER:--wrap=cudnnBackend${function})
endforeach()

file(GLOB operators CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/operators/*.cu)
set_source_files_properties(${operators} PROPERTIES LANGUAGE CXX)

# The shipped plug-in, with the host's compiler in place of nvcc and the doubles in place of a GPU.
function(etude_emulated_plugin name)
  add_library(${name} MODULE ${operators})
  target_precompile_headers(${name} PRIVATE emulator/device.h)
  target_compile_options(${name} PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas ${ARGN})
  target_link_libraries(${name} PRIVATE etude_doubles etude_cuda_host etude_base)
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()

etude_emulated_plugin(doubles)
if(NOT ETUDE_SANITIZE)
  etude_emulated_plugin(doubles_for_races -fsanitize=thread -g1)
endif()

etude_c_test(kernels etude_test_programs)
set(programs gpu/kernels)
foreach(name fusion norms vector_kernels widened)
  add_test(NAME gpu/${name} COMMAND ${name}_test)
  list(APPEND programs gpu/${name})
endforeach()
set_tests_properties(${programs} PROPERTIES ENVIRONMENT
                     "ETUDE_DEVICE=gpu;ETUDE_CUDA_PLUGIN=$<TARGET_FILE:doubles>")
