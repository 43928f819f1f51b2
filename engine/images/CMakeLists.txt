target_sources(etude_engine PRIVATE
  augment_steps.c
  chain.c
  col_out.c
  colour_steps.c
  crop_steps.c
  decode.c
  header.c
  image_cache.c
  image_file.c
  image_set.c
  image_source.c
  operations.c
  picture.c
  pixels.c
  resample.c
  size_steps.c
  taps.c
  warp.c
)

if(ETUDE_WITH_IMAGES)
  pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET GLOBAL libjpeg>=2.0 libpng>=1.6)
  target_link_libraries(etude_engine PRIVATE PkgConfig::CODECS)
  target_sources(etude_engine PRIVATE jpeg.c png.c)
else()
  target_sources(etude_engine PRIVATE codecs_absent.c)
endif()
