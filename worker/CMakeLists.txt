find_package(nlohmann_json 3 REQUIRED)
find_package(tomlplusplus 3 REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

moose_library(worker moose_compiler moose_networking)
target_link_libraries(moose_worker PRIVATE
  moose_proto ${CSV_LIBRARY} ${UTF8PROC_LIBRARY} nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus prometheus-cpp::pull)

find_package(CLI11 2 REQUIRED)
moose_program(moose-worker main.cc moose_worker CLI11::CLI11)
moose_cold(main.cc consent/*.cc daemon.cc log.cc metrics.cc session_folder.cc)
moose_install_program(moose-worker comet)
