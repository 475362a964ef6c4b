moose_program(moose-kernel-benchmark kernels_main.cc moose_kernels)
moose_program(moose-transport-benchmark transport_main.cc moose_networking)

find_package(GTest REQUIRED)
moose_program(moose-soak-benchmark
  "soak_main.cc;../tests/programs/cluster.cc;../tests/programs/process.cc"
  moose_test_support GTest::gtest)
add_dependencies(moose-soak-benchmark moose-worker)
