gpuferry_library(gpuferry_experiments SOURCES *.cc */*.cc
  DEPS gpuferry_gpu gpuferry_model gpuferry_worker_proto)
gpuferry_experiment_table(gpuferry_experiments gpuferry Experiment server/experiments/registry.h)

# For a fair comparison, the CPU is vectorised. sqrt and cos need -ffast-math, which is kept from
# values.cc, which has to notice a NaN. Integers wrap, as they do on the GPU.
set(cpu_kernels elementwise.cc heat.cc matmul.cc synthetic.cc)
list(TRANSFORM cpu_kernels PREPEND workloads/)
set_property(SOURCE ${cpu_kernels} PROPERTY COMPILE_OPTIONS -O3 -ffast-math -fwrapv)
set_property(SOURCE workloads/values.cc PROPERTY COMPILE_OPTIONS -O3)
