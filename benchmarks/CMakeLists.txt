if(INSPAN_BUILD_PROGRAM)
  add_executable(inspan-bench-sampler tuning/sampler_driver.cpp)
  target_link_libraries(inspan-bench-sampler PRIVATE inspan_search)
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX REQUIRED)
add_executable(inspan-bench-mpi training/mpi_driver.cpp)
target_link_libraries(inspan-bench-mpi PRIVATE MPI::MPI_CXX)
add_executable(inspan-bench-training EXCLUDE_FROM_ALL training/training_driver.cpp)
target_link_libraries(inspan-bench-training PRIVATE inspan::training)
add_library(operator_log MODULE EXCLUDE_FROM_ALL recipes/operator_log.cpp)
target_link_libraries(operator_log PRIVATE inspan::training)
# Without LibTorch, whose memory is no part of preparing features.
add_executable(inspan-bench-squad EXCLUDE_FROM_ALL recipes/squad_driver.cpp)
target_link_libraries(inspan-bench-squad PRIVATE training_inside training_base training_core
  training_text training_squad ${utf8proc_LIBRARY})
