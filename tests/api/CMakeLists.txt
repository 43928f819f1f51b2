# These see only the public headers. The first is linked to no Lua.
etude_c_test(tensors etude_engine)
if(ETUDE_WITH_DLPACK AND ETUDE_DLPACK_HEADERS)
  etude_c_test(dlpack etude_engine)
endif()

foreach(name allocations background extensions guest predictors preprocessing queue trainers)
  etude_c_test(${name} etude)
  target_link_libraries(${name}_test PRIVATE Threads::Threads m)
endforeach()
target_link_libraries(guest_test PRIVATE PkgConfig::JANSSON)
target_compile_definitions(preprocessing_test PRIVATE WITH_IMAGES=$<BOOL:${ETUDE_WITH_IMAGES}>)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER AND NOT CMAKE_CROSSCOMPILING)
  enable_language(CXX)
  add_executable(cxx_test cxx_test.cpp)
  set_target_properties(cxx_test PROPERTIES CXX_STANDARD 11 CXX_EXTENSIONS OFF)
  target_compile_options(cxx_test PRIVATE -Wpedantic)
  target_link_libraries(cxx_test PRIVATE etude)
  add_test(NAME api/cxx COMMAND cxx_test)
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(api_tests)
add_dependencies(api_tests ${programs})

# With --long it fails each of some 36,000 allocations, in a run of its own.
set_tests_properties(api/allocations PROPERTIES TIMEOUT 3600)

if(TARGET etude_mpi)
  add_executable(ranks_test ranks_test.c)
  target_include_directories(ranks_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(ranks_test PRIVATE etude MPI::MPI_C PkgConfig::CMOCKA)
  add_test(NAME api/ranks COMMAND mpirun --allow-run-as-root --oversubscribe --mca pml ob1
                                  --mca btl self,vader -n 3 $<TARGET_FILE:ranks_test>)
  # Open MPI leaks, and an aborted communicator leaves it its buffers.
  set_tests_properties(api/ranks PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endif()
