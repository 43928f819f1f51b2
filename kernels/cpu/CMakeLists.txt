target_sources(etude_kernels PRIVATE backend.c bands.c fusion.c indexing.c instruction_sets.c
               map_integers.c move.c nest.c pipeline_launch.c pipeline_layout.c planning.c split.c)

file(GLOB_RECURSE vector_sources CONFIGURE_DEPENDS vector/*.c)

# etude_instruction_set(NAME LANES [FLAG...]) compiles all of vector/ once more.
function(etude_instruction_set name lanes)
  set(target etude_vector_${name})
  add_library(${target} OBJECT ${vector_sources})
  target_include_directories(${target} PRIVATE
                             $<TARGET_PROPERTY:etude_kernels,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE ETUDE_ISA=${name} ETUDE_LANES=${lanes}
                             $<TARGET_PROPERTY:etude_kernels,COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE ${ARGN})
  target_sources(etude_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

etude_instruction_set(baseline 4)
# A fuzzer of parsers has no use for fast kernels, which are slow to compile with its counters.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND NOT ETUDE_SANITIZE MATCHES "fuzzer")
  set(avx2 -mavx2 -mfma -mf16c)
  etude_instruction_set(avx2 8 ${avx2})
  etude_instruction_set(avx512 16 ${avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
  target_compile_definitions(etude_kernels PRIVATE ETUDE_HAS_AVX)
  if(ETUDE_BUILD_TESTS AND NOT CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
    # Lets tests run the 16-lane source without AVX-512. Slow, and only ever chosen by name.
    etude_instruction_set(wide 16 ${avx2} -O1 -Wno-psabi)
    target_compile_definitions(etude_kernels PUBLIC ETUDE_HAS_WIDE)
  endif()
endif()

add_subdirectory(onednn)
