find_package(gRPC CONFIG REQUIRED GLOBAL)
# Without gRPC's compile options, which the shared precompiled header was not made with.
moose_library(networking moose_certs moose_proto $<LINK_ONLY:gRPC::grpc++>)
target_include_directories(moose_networking SYSTEM PUBLIC
  $<TARGET_PROPERTY:gRPC::grpc++,INTERFACE_INCLUDE_DIRECTORIES>)
