add_library(etude_test_programs STATIC program.c running.c)
target_include_directories(etude_test_programs PUBLIC ..)
target_link_libraries(etude_test_programs PUBLIC etude_kernels PkgConfig::CMOCKA)
