file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(etude_engine PRIVATE ${sources})
