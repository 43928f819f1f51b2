target_sources(etude_engine PRIVATE
  bounded_json.c
  checksum.c
  codecs.c
  compression.c
  content_hash.c
  crc32.c
  idx.c
  input_file.c
  os_error.c
  output_file.c
  regular_file.c
  safetensors_read.c
  safetensors_types.c
  safetensors_write.c
)

if(ETUDE_WITH_ZLIB)
  find_package(ZLIB REQUIRED GLOBAL)
  target_compile_definitions(etude_engine PRIVATE ETUDE_WITH_ZLIB)
  target_link_libraries(etude_engine PRIVATE ZLIB::ZLIB)
endif()

# Only these files are told which libraries there are, so that switching one rebuilds little.
function(etude_use_for_shards option)
  set_property(SOURCE checksum.c codecs.c compression.c TARGET_DIRECTORY etude_engine
               APPEND PROPERTY COMPILE_DEFINITIONS ${option})
  target_link_libraries(etude_engine PRIVATE ${ARGN})
endfunction()

if(ETUDE_WITH_CURL)
  etude_use_for_shards(ETUDE_WITH_CURL)
endif()
if(ETUDE_WITH_ZSTD)
  pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)
  etude_use_for_shards(ETUDE_WITH_ZSTD PkgConfig::ZSTD)
endif()
if(ETUDE_WITH_XXHASH)
  pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)
  etude_use_for_shards(ETUDE_WITH_XXHASH PkgConfig::XXHASH)
endif()
if(ETUDE_WITH_BROTLI)
  pkg_check_modules(BROTLI REQUIRED IMPORTED_TARGET GLOBAL libbrotlidec libbrotlienc)
  etude_use_for_shards(ETUDE_WITH_BROTLI PkgConfig::BROTLI)
endif()
if(ETUDE_WITH_BZIP2)
  find_library(ETUDE_BZIP2_LIBRARY bz2 REQUIRED)
  etude_use_for_shards(ETUDE_WITH_BZIP2 ${ETUDE_BZIP2_LIBRARY})
endif()
if(ETUDE_WITH_SNAPPY)
  find_library(ETUDE_SNAPPY_LIBRARY snappy REQUIRED)
  etude_use_for_shards(ETUDE_WITH_SNAPPY ${ETUDE_SNAPPY_LIBRARY})
endif()

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.11)
target_link_libraries(etude_engine PUBLIC PkgConfig::JANSSON)
