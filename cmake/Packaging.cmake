# The client library with its CMake package, and the Debian packages.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# One shared library, so that a client needs only the packages that its headers name.
add_library(moose_client SHARED ${PROJECT_BINARY_DIR}/precompiled.cc)
add_library(moose::client ALIAS moose_client)
set_target_properties(moose_client PROPERTIES
  EXPORT_NAME client OUTPUT_NAME moose-client VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
foreach(folder ${MOOSE_FOLDERS})
  target_link_libraries(moose_client PRIVATE moose_${folder})
  target_sources(moose_client PRIVATE $<TARGET_OBJECTS:moose_${folder}>)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder} COMPONENT development
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/moose
    FILES_MATCHING PATTERN *.h PATTERN commands EXCLUDE)
endforeach()
target_compile_features(moose_client INTERFACE cxx_std_20)
target_include_directories(moose_client INTERFACE
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/moose>)
target_link_libraries(moose_client INTERFACE ${MOOSE_HEADER_DEPENDENCIES})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/moose)
install(TARGETS moose_client EXPORT mooseTargets LIBRARY COMPONENT development)
install(EXPORT mooseTargets NAMESPACE moose:: DESTINATION ${package_folder} COMPONENT development)
write_basic_package_version_file(mooseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/mooseConfig.cmake ${PROJECT_BINARY_DIR}/mooseConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT development)

install(FILES deploy/moose-worker.service DESTINATION lib/systemd/system COMPONENT programs)
install(FILES deploy/worker.toml DESTINATION ${CMAKE_INSTALL_DATADIR}/moose COMPONENT programs)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME moose-mpc)
set(CPACK_PACKAGE_CONTACT "Moose maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Secure computation among three organisations")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL programs development)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME moose-mpc)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The moose command and the moose-worker daemon.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/postinst)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME moose-mpc-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The client library, its headers and its CMake package.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "libabsl-dev, libfmt-dev")
include(CPack)
