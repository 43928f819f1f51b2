etude_c_test(trainer etude_engine ${PROJECT_SOURCE_DIR}/tests/support/deferred_backend.c)
