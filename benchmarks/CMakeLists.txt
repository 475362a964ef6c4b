moose_program(moose-kernel-benchmark kernels_main.cc moose_kernels)
