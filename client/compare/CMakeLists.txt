file(GLOB sources CONFIGURE_DEPENDS *.cc)
gpuferry_library(gpuferry_compare SOURCES ${sources} DEPS gpuferry_views)
