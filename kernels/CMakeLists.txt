find_package(Eigen3 3.4 REQUIRED NO_MODULE)
moose_library(kernels moose_ir Eigen3::Eigen)
target_compile_options(moose_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
# Fused multiply-adds would make a float result depend on the CPU.
target_compile_options(moose_kernels PRIVATE -ffp-contract=off)
