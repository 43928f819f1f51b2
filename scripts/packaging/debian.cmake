# `cpack` makes the package etude, and etude-cuda and etude-mpi if those plug-ins were built.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The Etude maintainers")
set(CPACK_DEB_COMPONENT_INSTALL ON)
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_ETUDE_PACKAGE_NAME etude)
set(CPACK_DEBIAN_ETUDE_DESCRIPTION
    "The command, the C library with its headers, and the module for Lua 5.4.")
set(CPACK_DEBIAN_ETUDE_PACKAGE_SUGGESTS "dataset-fashion-mnist, liblua5.4-dev")

# For packages that link the library, and for the loader's cache.
get_target_property(soversion etude SOVERSION)
file(CONFIGURE OUTPUT shlibs CONTENT "libetude ${soversion} etude (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_ETUDE_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/shlibs
                                             ${CMAKE_CURRENT_BINARY_DIR}/triggers)

# dpkg-shlibdeps finds what is linked. The rest is loaded on first use.
set(CPACK_DEBIAN_ETUDE_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_ETUDE_PACKAGE_DEPENDS lua-argparse)
if(ETUDE_WITH_CURL)
  string(APPEND CPACK_DEBIAN_ETUDE_PACKAGE_DEPENDS ", libcurl4 (>= 7.85), libssl3")
  set(CPACK_DEBIAN_ETUDE_PACKAGE_RECOMMENDS ca-certificates)
endif()

# NVIDIA's libraries come from many sources under many names, so this depends on none of them.
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME etude-cuda)
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The plug-in for NVIDIA GPUs. It needs CUDA 13 and cuDNN 9.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "etude (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_MPI_PACKAGE_NAME etude-mpi)
set(CPACK_DEBIAN_MPI_DESCRIPTION "The plug-in for runs on several processes and machines.")
set(CPACK_DEBIAN_MPI_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "etude (= ${PROJECT_VERSION}), openmpi-bin")

include(CPack)
