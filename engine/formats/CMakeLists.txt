target_sources(etude_engine PRIVATE
  idx.c
  input_file.c
  os_error.c
  output_file.c
)

if(ETUDE_WITH_ZLIB)
  find_package(ZLIB REQUIRED)
  target_compile_definitions(etude_engine PRIVATE ETUDE_WITH_ZLIB)
  target_link_libraries(etude_engine PRIVATE ZLIB::ZLIB)
endif()
