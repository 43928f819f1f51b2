target_sources(etude_kernels PRIVATE loader.c)
if(NOT ETUDE_HAS_CUDA)
  return()
endif()

add_library(etude_cuda_libraries INTERFACE)
target_include_directories(etude_cuda_libraries INTERFACE ..)
target_include_directories(etude_cuda_libraries SYSTEM INTERFACE ${ETUDE_CUDA_HEADERS}
                           ${ETUDE_CUDNN_HEADERS})
target_link_libraries(etude_cuda_libraries INTERFACE ${ETUDE_CUBLAS_LIBRARY} ${ETUDE_CUDNN_LIBRARY})

# CMake leaves the toolkit's own folder out of the run path, though the system may not know it.
# NCCL is not linked, but dlopen looks there too.
set(libraries ${ETUDE_CUDART_LIBRARY} ${ETUDE_CUBLAS_LIBRARY} ${ETUDE_CUDNN_LIBRARY})
if(ETUDE_NCCL_LIBRARY)
  list(APPEND libraries ${ETUDE_NCCL_LIBRARY})
endif()
foreach(library IN LISTS libraries)
  cmake_path(GET library PARENT_PATH folder)
  target_link_options(etude_cuda_libraries INTERFACE LINKER:-rpath,${folder})
endforeach()

file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
if(ETUDE_NCCL_HEADERS)
  target_include_directories(etude_cuda_libraries SYSTEM INTERFACE ${ETUDE_NCCL_HEADERS})
  target_compile_definitions(etude_cuda_libraries INTERFACE ETUDE_HAS_NCCL)
  target_link_libraries(etude_cuda_libraries INTERFACE ${CMAKE_DL_LIBS})
else()
  list(FILTER host_sources EXCLUDE REGEX "/nccl[^/]*$")
endif()
add_library(etude_cuda_host OBJECT ${host_sources})
target_link_libraries(etude_cuda_host PUBLIC etude_cuda_libraries)

if(NOT CMAKE_CUDA_COMPILER_LOADED)
  return()
endif()

file(GLOB operator_sources CONFIGURE_DEPENDS operators/*.cu)
add_library(etude_cuda MODULE ${operator_sources})
target_link_libraries(etude_cuda PRIVATE etude_cuda_host etude_base ${ETUDE_CUDART_LIBRARY})
target_link_options(etude_cuda PRIVATE LINKER:--no-undefined)
set_target_properties(etude_cuda PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A product and a sum are rounded apart, as in the CPU's code and on the tests' emulator.
target_compile_options(etude_cuda PRIVATE -std=c++20 --fmad=false -Xptxas=-warn-spills)
# A local array is as slow as a spill. The only ones are within sin and cos of a double.
list(FILTER operator_sources EXCLUDE REGEX "/(chain|generate)\\.cu$")
set_source_files_properties(${operator_sources} PROPERTIES COMPILE_OPTIONS -Xptxas=-warn-lmem-usage)
if(ETUDE_WARNINGS_AS_ERRORS)
  target_compile_options(etude_cuda PRIVATE -Xptxas=-Werror)
endif()
