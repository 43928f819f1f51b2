# Reads from the targets which outside libraries Etude links, so that no list is kept by hand.

# etude_outside_libraries(RESULT TARGET) gives what TARGET links, through any targets of our own.
function(etude_outside_libraries result target)
  set(found "")
  get_property(items TARGET ${target} PROPERTY LINK_LIBRARIES)
  foreach(item IN LISTS items)
    if(item MATCHES "^::@") # CMake's mark of the folder in which a library was named
      continue()
    elseif(item MATCHES "^etude_" AND TARGET ${item})
      etude_outside_libraries(item ${item})
    endif()
    list(APPEND found ${item})
  endforeach()
  list(REMOVE_DUPLICATES found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# The names and files that an imported target stands for.
function(etude_imported_libraries result target)
  get_property(items TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(NOT type STREQUAL "INTERFACE_LIBRARY")
    get_property(file TARGET ${target} PROPERTY LOCATION)
    list(PREPEND items ${file})
  elseif(target MATCHES "^PkgConfig::(.*)")
    list(APPEND items ${${CMAKE_MATCH_1}_STATIC_LIBRARIES}) # what they need in turn
  endif()
  set(${result} ${items} PARENT_SCOPE)
endfunction()

# etude_link_flags(RESULT LIBRARY...) turns targets, files and names into -L and -l flags.
function(etude_link_flags result)
  set(flags "")
  foreach(item IN LISTS ARGN)
    if(TARGET ${item})
      etude_imported_libraries(items ${item})
      etude_link_flags(item ${items})
    elseif(item MATCHES "^(/.*)/lib([^/]+)\\.(so|a)$")
      set(item -l${CMAKE_MATCH_2})
      if(NOT CMAKE_MATCH_1 IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
        list(PREPEND item -L${CMAKE_MATCH_1})
      endif()
    elseif(item MATCHES "::|\\$<")
      message(FATAL_ERROR "${item} must be a GLOBAL target, for libetude.a to pass it on")
    elseif(NOT item MATCHES "^[-/]")
      set(item -l${item})
    endif()
    list(APPEND flags ${item})
  endforeach()

  # A library must follow all that use it, so the last mention stays.
  list(REVERSE flags)
  list(REMOVE_DUPLICATES flags)
  list(REVERSE flags)
  set(${result} ${flags} PARENT_SCOPE)
endfunction()
