add_executable(inspan-bench-sampler sampler_driver.cpp)
target_link_libraries(inspan-bench-sampler PRIVATE inspan_search)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX REQUIRED)
add_executable(inspan-bench-mpi mpi_driver.cpp)
target_link_libraries(inspan-bench-mpi PRIVATE MPI::MPI_CXX)
add_executable(inspan-bench-training EXCLUDE_FROM_ALL training_driver.cpp)
target_link_libraries(inspan-bench-training PRIVATE inspan::training)
