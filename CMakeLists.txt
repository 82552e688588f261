cmake_minimum_required(VERSION 3.25)
project(inspan VERSION 0.1.0 LANGUAGES CXX)

option(INSPAN_BUILD_TESTS "Build the tests" OFF)
option(INSPAN_BUILD_BENCHMARKS "Build the benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Options are structs whose unnamed fields keep their defaults, hence the one exception.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)

add_subdirectory(src)
if(INSPAN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(INSPAN_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
