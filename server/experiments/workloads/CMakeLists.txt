set(cpu_kernels elementwise.cc heat.cc matmul.cc synthetic.cc)
gpuferry_library(gpuferry_workloads SOURCES ${cpu_kernels} problem.cc values.cc work.cc workload.cc
  DEPS gpuferry_gpu gpuferry_model gpuferry_harness)
# For a fair comparison, the CPU is vectorised. sqrt and cos need -ffast-math, which is kept from
# values.cc, which has to notice a NaN.
set_property(SOURCE ${cpu_kernels} PROPERTY COMPILE_OPTIONS -O3 -ffast-math)
set_property(SOURCE values.cc PROPERTY COMPILE_OPTIONS -O3)
