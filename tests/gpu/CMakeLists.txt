if(NOT ETUDE_HAS_CUDA)
  return()
endif()

# Without sanitizers, which would take the emulator's own switching for the kernels' faults.
file(GLOB sources CONFIGURE_DEPENDS doubles/*.c emulator/*.c)
if(NOT ETUDE_NCCL_HEADERS)
  list(FILTER sources EXCLUDE REGEX "/nccl[^/]*$")
endif()
add_library(etude_doubles OBJECT ${sources})
target_include_directories(etude_doubles PUBLIC ..)
target_compile_options(etude_doubles PRIVATE -O3 -fno-sanitize=all)
target_compile_definitions(etude_doubles PRIVATE
                           DOUBLES_CARD_FILE="${CMAKE_CURRENT_SOURCE_DIR}/doubles/h100.json")
target_link_libraries(etude_doubles PUBLIC etude_cuda_libraries PkgConfig::LUA m)
foreach(function CreateDescriptor DestroyDescriptor SetAttribute GetAttribute Finalize)
  target_link_options(etude_doubles INTERFACE LINKER:--wrap=cudnnBackend${function})
endforeach()
if(ETUDE_NCCL_HEADERS)
  target_link_options(etude_doubles INTERFACE LINKER:--wrap=dlopen)
endif()

add_library(etude_emulation INTERFACE)
target_precompile_headers(etude_emulation INTERFACE emulator/device.h)
target_compile_options(etude_emulation INTERFACE -O1 -fno-strict-aliasing -Wno-unknown-pragmas)

file(GLOB operators CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/operators/*.cu)
set_source_files_properties(${operators} contracts.cu PROPERTIES LANGUAGE CXX)

# The shipped plug-in, with the host's compiler in place of nvcc and the doubles in place of a GPU.
function(etude_emulated_plugin name)
  add_library(${name} MODULE ${operators})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE etude_emulation etude_doubles etude_cuda_host etude_base)
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()

etude_emulated_plugin(doubles)

add_executable(contracts_on_doubles contracts.cu)
target_link_libraries(contracts_on_doubles PRIVATE etude_emulation etude_doubles PkgConfig::CMOCKA)
add_test(NAME gpu/contracts COMMAND contracts_on_doubles)

etude_c_test(kernels etude_test_programs)
etude_c_test(nccl etude_test_programs)
if(NOT ETUDE_NCCL_HEADERS)
  set_tests_properties(gpu/nccl PROPERTIES DISABLED ON)
endif()
set(programs gpu/kernels gpu/nccl)
foreach(name fusion norms vector_kernels widened)
  add_test(NAME gpu/${name} COMMAND ${name}_test)
  list(APPEND programs gpu/${name})
endforeach()
set_tests_properties(${programs} PROPERTIES ENVIRONMENT
                     "ETUDE_DEVICE=gpu;ETUDE_CUDA_PLUGIN=$<TARGET_FILE:doubles>")
set(spec_environment ETUDE_CUDA_PLUGIN=$<TARGET_FILE:doubles>
    ETUDE_TEST_NCCL=$<BOOL:${ETUDE_NCCL_HEADERS}>)

# Only the kernels are built for ThreadSanitizer, whose library must then be the first to load. It
# cannot work with all of the addresses that Linux may choose at random.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libtsan.so OUTPUT_VARIABLE libtsan
                OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND setarch -R true RESULT_VARIABLE cannot_fix_addresses ERROR_QUIET)
if(EXISTS ${libtsan} AND NOT cannot_fix_addresses AND NOT ETUDE_SANITIZE)
  etude_emulated_plugin(doubles_for_races -fsanitize=thread -g1)
  set(watched setarch -R env LD_PRELOAD=${libtsan} ETUDE_THREADS=1 ETUDE_DEVICE=gpu
              ETUDE_CUDA_PLUGIN=$<TARGET_FILE:doubles_for_races>)
  add_test(NAME gpu/races/operators_spec WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${watched} $<TARGET_FILE:etude_command> run --device reference
                   tests/support/run_specs.lua tests/gpu/operators_spec.lua)
  foreach(name kernels norms)
    add_test(NAME gpu/races/${name} COMMAND ${watched} $<TARGET_FILE:${name}_test>)
  endforeach()
  list(APPEND spec_environment ETUDE_TEST_RACE_LIBRARY=${libtsan})
endif()
set(ETUDE_GPU_SPEC_ENVIRONMENT ${spec_environment} PARENT_SCOPE)
