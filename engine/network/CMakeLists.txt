if(ETUDE_WITH_CURL)
  # Only the headers: see libraries.h.
  pkg_check_modules(NETWORK REQUIRED libcurl>=7.85 libcrypto>=3)
  target_include_directories(etude_engine SYSTEM PRIVATE ${NETWORK_INCLUDE_DIRS})
  target_link_libraries(etude_engine PRIVATE ${CMAKE_DL_LIBS})
  target_sources(etude_engine PRIVATE connection.c libraries.c)
endif()
