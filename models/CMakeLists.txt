# Only ONNX's schema is needed. Generating its code here ties it to the protobuf that gRPC uses.
find_path(ONNX_SCHEMA_DIR onnx.proto PATH_SUFFIXES onnx REQUIRED)
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/onnx.pb.cc ${generated}/onnx.pb.h
  DEPENDS ${ONNX_SCHEMA_DIR}/onnx.proto
  COMMAND protobuf::protoc --proto_path=${ONNX_SCHEMA_DIR} --cpp_out=${generated} onnx.proto)
add_library(moose_onnx_proto STATIC ${generated}/onnx.pb.cc)
target_link_libraries(moose_onnx_proto PUBLIC moose_proto)
set_target_properties(moose_onnx_proto PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

moose_library(models moose_compiler moose_onnx_proto)
moose_cold(*.cc)
