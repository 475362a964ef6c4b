moose_library(certs moose_ir OpenSSL::SSL)
