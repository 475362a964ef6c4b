moose_library(networking moose_certs)
