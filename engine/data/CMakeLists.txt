target_sources(etude_engine PRIVATE
  batch.c
  epoch.c
  idx_source.c
  permutation.c
  prefetcher.c
  scratch.c
  source.c
)

if(ETUDE_WITH_CURL)
  # Only the headers: see network_libraries.h.
  pkg_check_modules(NETWORK REQUIRED libcurl>=7.85 libcrypto>=3)
  target_include_directories(etude_engine SYSTEM PRIVATE ${NETWORK_INCLUDE_DIRS})
  target_link_libraries(etude_engine PRIVATE ${CMAKE_DL_LIBS})
  target_sources(etude_engine PRIVATE download.c download_connection.c download_exchange.c
                                      network_libraries.c)
else()
  target_sources(etude_engine PRIVATE download_absent.c)
endif()
