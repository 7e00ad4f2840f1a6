# Gives dima::dima to FetchContent and add_subdirectory. It is a static library unless
# BUILD_SHARED_LIBS is set. To install dima, use the Makefile.
cmake_minimum_required(VERSION 3.19)

file(STRINGS csrc/dima.h version REGEX "^#define DIMA_VERSION_")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version "." version)
project(dima VERSION ${version} LANGUAGES C)

# Programs see only the two public headers, since the others have names like header.h.
foreach(header dima.h dima-c/dima.h)
  file(CONFIGURE OUTPUT include/${header} CONTENT "#include \"${PROJECT_SOURCE_DIR}/csrc/${header}\"\n")
endforeach()
file(CONFIGURE OUTPUT dima.c CONTENT "#include \"${PROJECT_SOURCE_DIR}/csrc/sources.h\"\n")

find_package(Threads REQUIRED)
add_library(dima "${PROJECT_BINARY_DIR}/dima.c")
add_library(dima::dima ALIAS dima)
target_compile_features(dima PRIVATE c_std_11)
target_include_directories(dima INTERFACE "${PROJECT_BINARY_DIR}/include")
target_link_libraries(dima PUBLIC Threads::Threads)
set_target_properties(dima PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET default
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(NOT APPLE AND NOT WIN32)
  # As in the Makefile: the library's calls to itself are direct, and it is never unloaded.
  target_compile_options(dima PRIVATE -fno-semantic-interposition)
  target_link_options(dima PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
endif()
