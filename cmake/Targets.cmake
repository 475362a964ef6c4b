# Every target has the same flags, so that all can share a precompiled header.
add_library(moose_options INTERFACE)
target_include_directories(moose_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(moose_options INTERFACE
  -fPIC -fno-semantic-interposition -Wall -Wextra $<$<BOOL:${MOOSE_WERROR}>:-Werror>
  -Wno-missing-field-initializers -Wno-sign-compare
  # GCC 12 raises these two falsely inside std::string and std::variant (bugs 105651, 80635).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
set(MOOSE_HEADER_DEPENDENCIES
  absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::status absl::statusor
  absl::strings absl::synchronization absl::time fmt::fmt Threads::Threads)
target_link_libraries(moose_options INTERFACE ${MOOSE_HEADER_DEPENDENCIES})

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
# Precompiles the common headers and the given ones, for the targets of this folder and below.
function(moose_precompile name)
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
  target_link_libraries(${name} PRIVATE moose_options)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex> <optional> <span>
    <string> <thread> <variant> <vector> <absl/container/flat_hash_map.h>
    <absl/container/inlined_vector.h> <absl/status/statusor.h> <fmt/format.h> ${ARGN})
  set(MOOSE_PRECOMPILED ${name} PARENT_SCOPE)
endfunction()
moose_precompile(moose_precompiled)

function(moose_configure target)
  target_link_libraries(${target} PUBLIC moose_options ${ARGN})
  target_precompile_headers(${target} REUSE_FROM ${MOOSE_PRECOMPILED})
endfunction()

# The library `moose_<name>` from the current folder's sources, but for those of programs.
function(moose_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "(main|/commands/[a-z_]+)\\.cc$")
  add_library(moose_${name} STATIC ${sources} ${PROJECT_BINARY_DIR}/precompiled.cc)
  moose_configure(moose_${name} ${ARGN})
endfunction()

# For sources that no run spends its time in, -O1 only shortens the build.
function(moose_cold)
  file(GLOB sources ${ARGN})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
endfunction()

function(moose_program name source)
  add_executable(${name} ${source})
  # Position-independent by -fPIC above; CMake's own -fPIE would not match the shared header.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  moose_configure(${name} ${ARGN})
endfunction()

# Installs a program, and gives it further names as links, in the build and when installed.
function(moose_install_program name)
  install(TARGETS ${name} COMPONENT programs)
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  foreach(link ${ARGN})
    file(CREATE_LINK ${name} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${link} SYMBOLIC)
    install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${link} TYPE BIN COMPONENT programs)
  endforeach()
endfunction()
