moose_library(ir OpenSSL::Crypto)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS MOOSE_VERSION="${PROJECT_VERSION}")

# msgpack-cxx is only headers, and the name of its CMake package differs between releases.
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
target_include_directories(moose_ir SYSTEM PRIVATE ${MSGPACK_INCLUDE_DIR})
set_source_files_properties(codec_msgpack.cc PROPERTIES COMPILE_DEFINITIONS MSGPACK_NO_BOOST)
