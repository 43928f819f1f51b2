if(NOT ETUDE_WITH_ONEDNN)
  target_sources(etude_kernels PRIVATE absent.c)
  return()
endif()

# Not find_package: Debian's configuration file asks for C++ and OpenCL headers, which we never use.
find_path(ETUDE_ONEDNN_HEADERS dnnl.h)
find_library(ETUDE_ONEDNN_LIBRARY dnnl)
if(NOT ETUDE_ONEDNN_HEADERS OR NOT ETUDE_ONEDNN_LIBRARY)
  message(FATAL_ERROR "oneDNN 2.6 or 3.x was not found. Install it (libdnnl-dev on Debian and "
                      "Ubuntu, onednn on conda-forge), name its folder in CMAKE_PREFIX_PATH, or "
                      "build without it by passing -DETUDE_WITH_ONEDNN=OFF.")
endif()

target_sources(etude_kernels PRIVATE build.c cache.c conv.c execute.c matmul.c)
target_include_directories(etude_kernels SYSTEM PRIVATE ${ETUDE_ONEDNN_HEADERS})
# OpenMP is linked only to tell oneDNN's copy of it to start no threads.
target_link_libraries(etude_kernels PUBLIC ${ETUDE_ONEDNN_LIBRARY} gomp)
