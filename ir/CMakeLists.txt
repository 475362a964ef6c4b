moose_library(ir OpenSSL::Crypto)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS MOOSE_VERSION="${PROJECT_VERSION}")
