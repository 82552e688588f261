# Finds LibTorch, and describes it in libtorch_includes, libtorch_libraries and libtorch_definitions.
# Its own TorchConfig.cmake would demand nvcc for a CUDA build, and we compile no kernels.
set(INSPAN_LIBTORCH "" CACHE PATH
  "An unpacked LibTorch, or the folder of Python's torch package (default: that of python3)")

set(root ${INSPAN_LIBTORCH})
if(NOT root)
  execute_process(OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND python3
    -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")
endif()
if(NOT EXISTS "${root}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "The training library needs LibTorch, and there is none in \"${root}\". "
    "Install PyTorch for the python3 on PATH, or pass -DINSPAN_LIBTORCH=FOLDER.")
endif()

# conda's package holds links into its environment, and the headers are there too.
file(REAL_PATH ${root}/lib/libtorch_cpu.so library)
cmake_path(GET library PARENT_PATH libtorch_folder)
cmake_path(GET libtorch_folder PARENT_PATH home)
set(libtorch_includes ${home}/include ${home}/include/torch/csrc/api/include)
# Its C++ interface changes from one release to the next.
set(oldest_libtorch 2.9)
file(GLOB headers ${home}/include/torch/headeronly/version.h
  ${home}/include/torch/csrc/api/include/torch/version.h)
set(libtorch_version "of unknown version")
foreach(header IN LISTS headers)
  file(READ ${header} text)
  if(text MATCHES "TORCH_VERSION_MAJOR ([0-9]+).*#define TORCH_VERSION_MINOR ([0-9]+)")
    set(libtorch_version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
  endif()
endforeach()
if(NOT libtorch_version VERSION_GREATER_EQUAL oldest_libtorch)
  message(FATAL_ERROR "The training library needs PyTorch ${oldest_libtorch} or later with its "
    "headers, and that in ${root} is ${libtorch_version}. Upgrade it: pip install --upgrade torch")
endif()

set(libtorch_libraries ${libtorch_folder}/libtorch_cpu.so ${libtorch_folder}/libc10.so)
set(libtorch_definitions USE_DISTRIBUTED)
set(cuda_includes)

if(EXISTS ${libtorch_folder}/libtorch_cuda.so)
  # Loading this library is what gives LibTorch its CUDA kernels, so it is linked even if unused.
  list(APPEND libtorch_libraries ${libtorch_folder}/libc10_cuda.so
    "-Wl,--push-state,--no-as-needed,${libtorch_folder}/libtorch_cuda.so,--pop-state")
  list(APPEND libtorch_definitions INSPAN_WITH_CUDA USE_C10D_NCCL)
  # Newer releases have only their second NCCL back end. The compiler cannot tell, since it may
  # find the header of another PyTorch in its own environment.
  if(NOT EXISTS ${home}/include/torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp)
    set_source_files_properties(comm/nccl.cpp PROPERTIES COMPILE_DEFINITIONS INSPAN_WITH_NCCL2
      SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  # PyTorch's own packages come first. The machine may have the headers of another CUDA too.
  file(GLOB cuda_includes ${root}/../nvidia/*/include ${home}/targets/*/include)
  foreach(header nccl.h cuda_runtime.h crt/host_config.h nv/target)
    unset(found)
    find_path(found ${header} HINTS ${cuda_includes} ${home}/include $ENV{CUDA_HOME}/include
      NO_DEFAULT_PATH NO_CACHE)
    find_path(found ${header} PATHS /usr/local/cuda/include NO_CACHE)
    if(NOT found)
      message(FATAL_ERROR "This LibTorch is a CUDA build, but ${header} is missing. Install the "
        "packages nvidia-cuda-crt and nvidia-cuda-cccl beside PyTorch, or set CUDA_HOME.")
    endif()
    list(APPEND cuda_includes ${found})
  endforeach()
  list(REMOVE_DUPLICATES cuda_includes)
endif()
message(STATUS "LibTorch: ${libtorch_folder}")
