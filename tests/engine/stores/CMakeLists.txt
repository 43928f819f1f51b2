if(ETUDE_WITH_CURL)
  etude_c_test(signature etude_engine)
endif()
