# What the build type MinSizeRel adds to -Os: less where it costs nothing, and more where it counts.
include(CheckLinkerFlag)
include(CheckSourceCompiles)

get_directory_property(vector_targets DIRECTORY kernels/cpu BUILDSYSTEM_TARGETS)
foreach(target IN LISTS vector_targets)
  target_compile_options(${target} BEFORE PRIVATE -O3)
endforeach()
if(TARGET etude_vector_avx2) # then few processors are left to the baseline
  target_compile_options(etude_vector_baseline PRIVATE -O2)
endif()

# What runs for each node of a step.
file(GLOB steady_sources kernels/cpu/*.c engine/tensor/*.c)
set_property(SOURCE ${steady_sources} TARGET_DIRECTORY etude_kernels etude_engine
             APPEND PROPERTY COMPILE_OPTIONS -O2)
target_compile_options(etude_base PRIVATE -O2)

# The bindings keep their tables, since a Lua that is compiled as C++ throws its errors through them.
foreach(target etude_base etude_kernels etude_engine ${vector_targets})
  target_compile_options(${target} PRIVATE -fno-asynchronous-unwind-tables -fno-unwind-tables)
endforeach()

foreach(target etude_base etude_kernels etude_engine etude_lua)
  target_compile_options(${target} PRIVATE -ffunction-sections)
endforeach()
set(link_options LINKER:--gc-sections)

# Only the loader of glibc 2.36 or later is sure to read packed relocations.
check_source_compiles(C "#include <features.h>
                         int main(void) { _Static_assert(__GLIBC_PREREQ(2, 36), \"\"); }"
                      ETUDE_HAS_GLIBC_2_36)
check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs ETUDE_CAN_PACK_RELOCATIONS)
if(ETUDE_HAS_GLIBC_2_36 AND ETUDE_CAN_PACK_RELOCATIONS)
  list(APPEND link_options LINKER:-z,pack-relative-relocs)
endif()

foreach(target etude etude_module)
  if(TARGET ${target})
    target_link_options(${target} PRIVATE ${link_options})
  endif()
endforeach()
