target_sources(etude_engine PRIVATE errand.c folder_store.c store.c)

if(ETUDE_WITH_CURL)
  target_sources(etude_engine PRIVATE bucket_store.c signature.c web.c web_attempt.c xml.c)
else()
  target_sources(etude_engine PRIVATE web_absent.c)
endif()
