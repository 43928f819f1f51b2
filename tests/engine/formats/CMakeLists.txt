etude_c_test(idx etude_engine)
target_compile_definitions(idx_test PRIVATE WITH_ZLIB=$<BOOL:${ETUDE_WITH_ZLIB}>)
