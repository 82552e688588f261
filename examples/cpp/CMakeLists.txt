# Also a project of its own, to copy: cmake -B build -DCMAKE_PREFIX_PATH=WHERE_INSPAN_IS_INSTALLED
cmake_minimum_required(VERSION 3.25)
project(examples LANGUAGES CXX)

if(NOT TARGET inspan::training)
  find_package(inspan REQUIRED)
endif()

foreach(name data_parallel language_model mixed_precision pipeline threads)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE inspan::training)
endforeach()
