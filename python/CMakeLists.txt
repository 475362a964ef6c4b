# The `python3` on the path, as the scripts use, unless pip names another.
set(Python_FIND_UNVERSIONED_NAMES FIRST)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
Python_add_library(_native MODULE WITH_SOABI ${sources})
moose_cold(native/*.cc)
target_link_libraries(_native PRIVATE pybind11::headers)
moose_configure(_native moose_choreographer moose_models)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/pymoose)
set_target_properties(_native PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS _native DESTINATION pymoose COMPONENT python)
  install(TARGETS moose moose-worker DESTINATION pymoose/bin COMPONENT python)
  install(FILES _moose_commands.py DESTINATION . COMPONENT python)
  return()
endif()

# With links to the sources and programs, PYTHONPATH=build/python has the whole package.
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS pymoose/[a-z]* pymoose/_*.py pymoose/_*.pyi)
foreach(entry ${entries} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()

if(MOOSE_BUILD_TESTS)
  add_test(NAME python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${PROJECT_SOURCE_DIR}/build/venv/bin/python -m pytest)
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR})
endif()
