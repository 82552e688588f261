add_executable(inspan-bench-sampler sampler_driver.cpp)
target_link_libraries(inspan-bench-sampler PRIVATE inspan_search)
