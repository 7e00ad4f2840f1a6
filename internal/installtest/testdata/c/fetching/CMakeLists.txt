cmake_minimum_required(VERSION 3.19)
project(newcomer C)

include(FetchContent)
FetchContent_Declare(dima GIT_REPOSITORY "${URL}" GIT_TAG "${TAG}")
FetchContent_MakeAvailable(dima)

foreach(program api original)
  add_executable(${program} ../${program}.c)
  target_link_libraries(${program} PRIVATE dima::dima)
endforeach()
