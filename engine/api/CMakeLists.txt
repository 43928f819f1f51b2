target_sources(etude_engine PRIVATE version.c)
set_source_files_properties(version.c TARGET_DIRECTORY etude_engine PROPERTIES
                            COMPILE_DEFINITIONS ETUDE_VERSION="${PROJECT_VERSION}")
