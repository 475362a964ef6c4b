# Newer releases ship a package configuration, which also links the Abseil parts that they need.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB protos CONFIGURE_DEPENDS *.proto)
foreach(proto ${protos})
  cmake_path(GET proto STEM name)
  list(APPEND outputs ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h)
endforeach()
add_custom_command(OUTPUT ${outputs} DEPENDS ${protos}
  COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${generated} ${protos})

add_library(moose_proto STATIC ${outputs})
target_include_directories(moose_proto SYSTEM PUBLIC ${generated})
target_link_libraries(moose_proto PUBLIC protobuf::libprotobuf)
set_target_properties(moose_proto PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
