set(twins elementwise.cc heat.cc matmul.cc synthetic.cc)
gpuferry_library(gpuferry_workloads SOURCES ${twins} problem.cc values.cc work.cc workload.cc
  DEPS gpuferry_gpu gpuferry_model gpuferry_harness)
# The CPU must be a fair rival. -ffast-math lets sqrt and cos be vectorised; it is kept away from
# values.cc, which has to notice a NaN.
set_property(SOURCE ${twins} PROPERTY COMPILE_OPTIONS -O3 -ffast-math)
set_property(SOURCE values.cc PROPERTY COMPILE_OPTIONS -O3)
