moose_program(moose-kernel-benchmark kernels_main.cc moose_kernels)
moose_program(moose-transport-benchmark transport_main.cc moose_networking)

find_package(GTest REQUIRED)
add_library(moose_benchmark_cluster OBJECT ../tests/programs/cluster.cc ../tests/programs/process.cc)
moose_configure(moose_benchmark_cluster moose_test_support GTest::gtest)
add_dependencies(moose_benchmark_cluster moose-worker)
moose_program(moose-soak-benchmark soak_main.cc moose_benchmark_cluster)
moose_program(moose-latency-benchmark latency_main.cc moose_benchmark_cluster)
