find_package(GTest REQUIRED)

# The tests' time goes into the libraries, so optimising the tests themselves only slows the build.
set(CMAKE_CXX_FLAGS_RELEASE "-Og -DNDEBUG")
link_libraries(GTest::gtest)
moose_precompile(moose_precompiled_for_tests <gmock/gmock.h> <gtest/gtest.h>)

# One test program for each folder here, started by the folder's `run` if it has one.
function(moose_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    moose_program(${folder}_test "${sources}" GTest::gmock GTest::gtest_main ${ARGN})
    set_target_properties(${folder}_test PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    file(GLOB launcher ${folder}/run)
    add_test(NAME ${folder} COMMAND ${launcher} $<TARGET_FILE:${folder}_test>
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(moose_test_support STATIC ${support})
moose_configure(moose_test_support moose_choreographer)

moose_test(ir moose_ir)

moose_test(kernels moose_kernels)

moose_test(compiler moose_compiler)

moose_test(protocols moose_test_support)

moose_test(reals moose_test_support)

moose_test(language moose_test_support)

moose_test(networking moose_networking)

moose_test(worker moose_test_support)

find_package(nlohmann_json 3 REQUIRED)
moose_test(programs moose_test_support nlohmann_json::nlohmann_json)
add_dependencies(programs_test moose moose-worker)
# They hold workers to the times that the docs promise.
set_tests_properties(programs PROPERTIES RUN_SERIAL ON)

add_subdirectory(fuzz)
# A plain program cannot link a library that needs a sanitizer's runtime.
if(NOT CMAKE_BUILD_TYPE STREQUAL Sanitized)
  add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed-package ${PROJECT_BINARY_DIR}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
