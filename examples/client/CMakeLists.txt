# A project of its own, which uses an installed Moose.
cmake_minimum_required(VERSION 3.25)
project(moose_client_example LANGUAGES CXX)

find_package(moose 0.1 REQUIRED)
add_executable(product product.cc)
target_link_libraries(product PRIVATE moose::client)
