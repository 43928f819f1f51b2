# find_package(etude) gives etude::etude, which is the shared library, and etude::static.
include(${CMAKE_CURRENT_LIST_DIR}/etude-targets.cmake)
