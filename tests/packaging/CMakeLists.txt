etude_c_test(embedded etude_lua)
target_link_libraries(embedded_test PRIVATE PkgConfig::LUA)
target_compile_definitions(embedded_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

# The specs build these against an installed copy. Here they get our warnings and the linter.
add_library(packaging_hosts OBJECT project/fit.c project/own_lua.c)
target_link_libraries(packaging_hosts PRIVATE etude::etude)
