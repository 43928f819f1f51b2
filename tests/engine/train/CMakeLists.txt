etude_c_test(loop etude_engine ${PROJECT_SOURCE_DIR}/tests/support/deferred_backend.c)
