# What `cmake --install` installs. No file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(ETUDE_INSTALL_MODULEDIR ${CMAKE_INSTALL_LIBDIR}/lua/5.4 CACHE STRING "Where the Lua module goes")
set(ETUDE_INSTALL_PLUGINDIR ${CMAKE_INSTALL_LIBDIR}/etude CACHE STRING "Where plug-ins go")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME etude)
set(root ${PROJECT_SOURCE_DIR})

# A library from outside the system's folders, such as oneDNN from conda, is found where it was.
foreach(target etude etude_module etude_cuda etude_mpi)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()

install(TARGETS etude_module DESTINATION ${ETUDE_INSTALL_MODULEDIR})
if(TARGET etude_cuda)
  install(TARGETS etude_cuda DESTINATION ${ETUDE_INSTALL_PLUGINDIR} COMPONENT cuda)
endif()
if(TARGET etude_mpi)
  install(TARGETS etude_mpi DESTINATION ${ETUDE_INSTALL_PLUGINDIR} COMPONENT mpi)
endif()

# For editors. The annotations are in the source, which lies here as `require` names it.
set(editor ${CMAKE_INSTALL_DATADIR}/etude/annotations)
install(DIRECTORY ${root}/lua/etude ${root}/lua/meta DESTINATION ${editor}
        FILES_MATCHING PATTERN *.lua)
install(DIRECTORY ${root}/models ${root}/algorithms DESTINATION ${editor}/etude
        FILES_MATCHING PATTERN *.lua)
install(DIRECTORY ${root}/scripts/recipes DESTINATION ${CMAKE_INSTALL_DATADIR}/etude)
install(FILES ${root}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
if(ETUDE_MODULE_FOR)
  return()
endif()

file(RELATIVE_PATH from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(etude_command PROPERTIES INSTALL_RPATH $ORIGIN/${from_command})
install(TARGETS etude_command)
install(FILES etude.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

install(TARGETS etude etude_static EXPORT etude INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${root}/engine/include/ ${root}/kernels/include/ TYPE INCLUDE
        FILES_MATCHING PATTERN *.h)
install(FILES ${root}/lua/host/etude_lua.h TYPE INCLUDE)

set(for_cmake ${CMAKE_INSTALL_LIBDIR}/cmake/etude)
write_basic_package_version_file(etude-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT etude NAMESPACE etude:: FILE etude-targets.cmake DESTINATION ${for_cmake})
install(FILES etude-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/etude-config-version.cmake
        DESTINATION ${for_cmake})

file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" to_prefix ${to_prefix})
file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
get_target_property(private_flags etude_static ETUDE_LINK_FLAGS)
list(JOIN private_flags " " private_flags)
configure_file(etude.pc.in etude.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/etude.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()
