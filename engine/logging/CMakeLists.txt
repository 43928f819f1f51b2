target_sources(etude_engine PRIVATE
  attachments.c
  csv.c
  encoding.c
  log_file.c
  outbox.c
)

if(ETUDE_WITH_CURL)
  target_sources(etude_engine PRIVATE digest.c http.c)
else()
  target_sources(etude_engine PRIVATE network_absent.c)
endif()
