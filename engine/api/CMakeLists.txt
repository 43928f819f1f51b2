target_sources(etude_engine PRIVATE
  arguments.c
  context.c
  fields.c
  host_source.c
  operators.c
  optimizers.c
  queue.c
  ranks.c
  replay_buffer.c
  ring.c
  tensors.c
  values.c
  version.c
)
set_source_files_properties(version.c TARGET_DIRECTORY etude_engine PROPERTIES
                            COMPILE_DEFINITIONS ETUDE_VERSION="${PROJECT_VERSION}")

if(ETUDE_WITH_DLPACK)
  find_path(ETUDE_DLPACK_HEADERS dlpack/dlpack.h)
endif()
if(ETUDE_WITH_DLPACK AND ETUDE_DLPACK_HEADERS)
  target_include_directories(etude_engine SYSTEM PRIVATE ${ETUDE_DLPACK_HEADERS})
  target_sources(etude_engine PRIVATE dlpack.c)
else()
  target_sources(etude_engine PRIVATE dlpack_absent.c)
endif()
