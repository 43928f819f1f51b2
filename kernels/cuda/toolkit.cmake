# Looks for CUDA 13 and cuDNN 9, and sets ETUDE_HAS_CUDA. NCCL is optional. CMAKE_PREFIX_PATH may
# name their folders.

set(ETUDE_HAS_CUDA OFF)
if(NOT ETUDE_WITH_CUDA)
  return()
endif()

find_program(ETUDE_NVCC NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
if(NOT ETUDE_NVCC)
  message(STATUS "nvcc was not found, so there will be no plug-in for GPUs")
  return()
endif()

block(PROPAGATE ETUDE_HAS_CUDA)
  file(REAL_PATH ${ETUDE_NVCC} nvcc)
  cmake_path(SET root NORMALIZE ${nvcc}/../..)
  file(GLOB targets ${root}/targets/*)
  set(headers HINTS ${root} ${targets} PATH_SUFFIXES include)
  set(libraries HINTS ${root} ${targets} PATH_SUFFIXES lib64 lib)
  find_path(ETUDE_CUDA_HEADERS cublasLt.h ${headers})
  find_path(ETUDE_CUDNN_HEADERS cudnn_graph.h ${headers})
  find_path(ETUDE_NCCL_HEADERS nccl.h ${headers})
  # By their full names, which settle the versions and are all that NVIDIA's Python wheels have.
  find_library(ETUDE_CUDART_LIBRARY libcudart.so.13 ${libraries})
  find_library(ETUDE_CUBLAS_LIBRARY libcublasLt.so.13 ${libraries})
  find_library(ETUDE_CUDNN_LIBRARY libcudnn.so.9 ${libraries})
  find_library(ETUDE_NCCL_LIBRARY libnccl.so.2 ${libraries})

  if(NOT ETUDE_CUDA_HEADERS OR NOT ETUDE_CUDART_LIBRARY OR NOT ETUDE_CUBLAS_LIBRARY)
    message(WARNING "${nvcc} is not that of CUDA 13 with cuBLAS, so there will be no plug-in for "
                    "GPUs. Name another in CUDACXX, or pass -DETUDE_WITH_CUDA=OFF.")
  elseif(NOT ETUDE_CUDNN_HEADERS OR NOT ETUDE_CUDNN_LIBRARY)
    message(WARNING "cuDNN 9 was not found, so there will be no plug-in for GPUs. Name its folder "
                    "in CMAKE_PREFIX_PATH, or pass -DETUDE_WITH_CUDA=OFF.")
  else()
    set(ETUDE_HAS_CUDA ON)
    if(NOT ETUDE_NCCL_HEADERS)
      message(STATUS "nccl.h was not found, so a run can use only one GPU")
    endif()
  endif()
endblock()

# Empty, or with sanitizers, only the tests' doubles are built.
set(ETUDE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "As in CMAKE_CUDA_ARCHITECTURES")
if(ETUDE_HAS_CUDA AND ETUDE_CUDA_ARCHITECTURES AND NOT ETUDE_SANITIZE)
  set(CMAKE_CUDA_COMPILER ${ETUDE_NVCC})
  set(CMAKE_CUDA_ARCHITECTURES ${ETUDE_CUDA_ARCHITECTURES})
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  enable_language(CUDA)
endif()
if(ETUDE_HAS_CUDA AND ETUDE_BUILD_TESTS)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  enable_language(CXX)
endif()
