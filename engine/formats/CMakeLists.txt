target_sources(etude_engine PRIVATE
  background.c
  bounded_json.c
  crc32.c
  idx.c
  input_file.c
  os_error.c
  output_file.c
  safetensors_read.c
  safetensors_types.c
  safetensors_write.c
)

if(ETUDE_WITH_ZLIB)
  find_package(ZLIB REQUIRED GLOBAL)
  target_compile_definitions(etude_engine PRIVATE ETUDE_WITH_ZLIB)
  target_link_libraries(etude_engine PRIVATE ZLIB::ZLIB)
endif()

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.11)
target_link_libraries(etude_engine PUBLIC PkgConfig::JANSSON)
