foreach(name step tape timing)
  etude_c_test(${name} etude_engine ${PROJECT_SOURCE_DIR}/tests/support/deferred_backend.c)
endforeach()
