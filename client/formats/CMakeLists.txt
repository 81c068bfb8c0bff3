file(GLOB sources CONFIGURE_DEPENDS *.cc)
gpuferry_library(gpuferry_formats SOURCES ${sources} DEPS gpuferry_model)
