add_library(moose_fuzz_targets STATIC targets.cc onnx.cc state.cc streams.cc)
moose_configure(moose_fuzz_targets moose_test_support moose_models)

moose_program(fuzz_test seeds_test.cc GTest::gtest_main moose_fuzz_targets)
set_target_properties(fuzz_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME fuzz COMMAND fuzz_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Set by scripts/build-sanitized, since it takes Clang.
if(MOOSE_BUILD_FUZZERS)
  moose_program(moose-fuzz main.cc moose_fuzz_targets)
  target_link_options(moose-fuzz PRIVATE -fsanitize=fuzzer)
endif()
