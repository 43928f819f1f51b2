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
  target_sources(etude_engine PRIVATE download.c download_exchange.c)
else()
  target_sources(etude_engine PRIVATE download_absent.c)
endif()
