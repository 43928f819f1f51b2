cmake_minimum_required(VERSION 3.25)
project(etude VERSION 0.1.0 LANGUAGES C DESCRIPTION "An embeddable training engine, scripted in Lua")

option(ETUDE_WITH_ONEDNN "Use oneDNN for convolution and matmul" ON)
option(ETUDE_WITH_ZLIB "Read gzipped files" ON)
option(ETUDE_WITH_CURL "Downloads, object stores and SHA hashes (libcurl and OpenSSL)" ON)
option(ETUDE_WITH_ZSTD "Read and write shards compressed with zstd" ON)
option(ETUDE_WITH_BZIP2 "Likewise with bzip2" ON)
option(ETUDE_WITH_BROTLI "Likewise with Brotli" ON)
option(ETUDE_WITH_SNAPPY "Likewise with Snappy" ON)
option(ETUDE_WITH_XXHASH "Verify shards with xxHash" ON)
option(ETUDE_WITH_IMAGES "Read JPEG and PNG files (libjpeg-turbo and libpng)" ON)
option(ETUDE_WITH_TOKENIZERS "BPE and WordPiece (PCRE2 and utf8proc)" ON)
option(ETUDE_WITH_DLPACK "Share tensors through DLPack, if its header is found" ON)
option(ETUDE_WITH_CUDA "Build the plug-in for NVIDIA GPUs, if CUDA 13 and cuDNN 9 are found" ON)
option(ETUDE_BUILD_TESTS "Build the tests (cmocka and busted)" OFF)
option(ETUDE_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)
set(ETUDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${ETUDE_WARNINGS_AS_ERRORS})

add_compile_definitions(_GNU_SOURCE)
set(warnings -Wall -Wextra -Wshadow -Wconversion -Wvla)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${warnings};-ffp-contract=off;-fno-math-errno>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(ETUDE_SANITIZE)
  add_compile_options(-fsanitize=${ETUDE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ETUDE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

include(kernels/cuda/toolkit.cmake)

add_subdirectory(kernels)
add_subdirectory(engine)
add_subdirectory(lua)

if(ETUDE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
