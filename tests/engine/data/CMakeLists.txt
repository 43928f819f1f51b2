foreach(name download order prefetcher)
  etude_c_test(${name} etude_engine)
endforeach()
target_compile_definitions(download_test PRIVATE WITH_CURL=$<BOOL:${ETUDE_WITH_CURL}>)
