file(GLOB sources CONFIGURE_DEPENDS *.cc)
gpuferry_library(gpuferry_render SOURCES ${sources} DEPS gpuferry_compare)
