moose_program(moose-kernel-benchmark kernels_main.cc moose_kernels)
moose_program(moose-transport-benchmark transport_main.cc moose_networking)
