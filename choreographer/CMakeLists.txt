find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

moose_library(choreographer moose_worker)
target_link_libraries(moose_choreographer PRIVATE nlohmann_json::nlohmann_json)

file(GLOB commands CONFIGURE_DEPENDS commands/*.cc)
moose_program(moose "main.cc;${commands}"
  moose_choreographer moose_models CLI11::CLI11 nlohmann_json::nlohmann_json)
moose_cold(main.cc commands/*.cc worker_status.cc)
moose_install_program(moose elk cometctl)
