cmake_minimum_required(VERSION 3.19)
project(newcomer C)

find_package(dima ${REQUEST} REQUIRED)
find_package(dima REQUIRED) # a dependency may ask again

add_executable(shared api.c)
target_link_libraries(shared PRIVATE dima::dima)

add_executable(static api.c)
target_link_libraries(static PRIVATE dima::static)
