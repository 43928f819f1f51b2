# A toolchain for 64-bit Arm, with Debian's cross compiler. The variable ETUDE_ARM_ROOT of the
# environment names a folder in which Debian's arm64 packages of Lua and Jansson are unpacked.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# Cached, since a build may configure itself again without the environment.
set(ETUDE_ARM_ROOT $ENV{ETUDE_ARM_ROOT} CACHE PATH "Where the arm64 packages are unpacked")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ETUDE_ARM_ROOT)
if(NOT IS_DIRECTORY "${ETUDE_ARM_ROOT}/usr")
  message(FATAL_ERROR "ETUDE_ARM_ROOT must name a folder with the arm64 packages of Lua and "
                      "Jansson. scripts/test --arm makes one.")
endif()
set(arm_libraries ${ETUDE_ARM_ROOT}/usr/lib/aarch64-linux-gnu)

set(CMAKE_FIND_ROOT_PATH ${ETUDE_ARM_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${arm_libraries}/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${ETUDE_ARM_ROOT})
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${ETUDE_ARM_ROOT}/usr/include
                                         ${ETUDE_ARM_ROOT}/usr/include/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${arm_libraries})

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu
                                  -E LD_LIBRARY_PATH=${arm_libraries})
