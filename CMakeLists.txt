cmake_minimum_required(VERSION 3.25)
project(etude VERSION 0.1.0 LANGUAGES C DESCRIPTION "An embeddable training engine, scripted in Lua")

option(ETUDE_WITH_ONEDNN "Use oneDNN for convolution and matmul" ON)
option(ETUDE_WITH_ZLIB "Read gzipped files" ON)
option(ETUDE_WITH_CURL "Download data sets and models (libcurl and OpenSSL)" ON)
option(ETUDE_WITH_IMAGES "Read JPEG and PNG files (libjpeg-turbo and libpng)" ON)
option(ETUDE_WITH_TOKENIZERS "BPE and WordPiece (PCRE2 and utf8proc)" ON)
option(ETUDE_WITH_DLPACK "Share tensors through DLPack, if its header is found" ON)
option(ETUDE_WITH_CUDA "Build the plug-in for NVIDIA GPUs, if CUDA 13 and cuDNN 9 are found" ON)
option(ETUDE_INSTALL "Take part in cmake --install" ${PROJECT_IS_TOP_LEVEL})
option(ETUDE_BUILD_TESTS "Build the tests (cmocka and busted)" OFF)
option(ETUDE_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)
set(ETUDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(ETUDE_MODULE_FOR "" CACHE PATH "Build only the module, for the Lua whose headers are here")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # The host has chosen none, and kernels that are not optimized are of no use to it.
  string(PREPEND CMAKE_C_FLAGS "${CMAKE_C_FLAGS_RELEASE} ")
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
if(CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
  include(scripts/packaging/small.cmake)
endif()
if(ETUDE_INSTALL)
  add_subdirectory(scripts/packaging)
endif()

if(ETUDE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
