# These see only the public headers. The first is linked to no Lua.
etude_c_test(tensors etude_engine)
if(ETUDE_WITH_DLPACK AND ETUDE_DLPACK_HEADERS)
  etude_c_test(dlpack etude_engine)
endif()

foreach(name allocations background extensions guest predictors preprocessing queue trainers)
  etude_c_test(${name} etude)
  target_link_libraries(${name}_test PRIVATE Threads::Threads m)
endforeach()
target_compile_definitions(preprocessing_test PRIVATE WITH_IMAGES=$<BOOL:${ETUDE_WITH_IMAGES}>)
