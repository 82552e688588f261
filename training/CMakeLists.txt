find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

# How the files that need no LibTorch compile.
add_library(training_plain INTERFACE)
target_include_directories(training_plain INTERFACE . include ../src)
target_link_libraries(training_plain INTERFACE fmt::fmt-header-only nlohmann_json::nlohmann_json)

# One target a folder, compiled as one file, as in src/. It compiles as `style` says, and becomes
# part of each of `holders`.
function(add_layer folder)
  set(path ${folder} ${ARGN})
  list(GET path -1 path)
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cpp)
  add_library(training_${folder} OBJECT ${sources})
  set_target_properties(training_${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(training_${folder} PRIVATE ${style})
  foreach(holder IN LISTS holders)
    target_sources(${holder} PRIVATE $<TARGET_OBJECTS:training_${folder}>)
  endforeach()
endfunction()

# As a header, a library, and nothing else: not all come with files for CMake.
function(use_library layer header name)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  target_include_directories(training_${layer} SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  foreach(holder IN LISTS holders)
    target_link_libraries(${holder} PRIVATE ${${name}_LIBRARY})
  endforeach()
endfunction()

# The image code is compiled once, for the library and for Python's loader.
set(style training_plain)
set(holders)
if(INSPAN_BUILD_LOADER)
  add_library(inspan_loader SHARED)
  list(APPEND holders inspan_loader)
endif()
if(INSPAN_BUILD_TRAINING)
  add_library(inspan_training SHARED)
  list(APPEND holders inspan_training)
endif()
add_layer(base ../src/base)
add_layer(core)
add_layer(images)
use_library(base utf8proc.h utf8proc)
use_library(images utf8proc.h utf8proc)
use_library(images jpeglib.h jpeg)
use_library(images png.h png)
use_library(images webp/decode.h webp)
use_library(images tiffio.h tiff)
use_library(images leptonica/allheaders.h leptonica)
set_source_files_properties(images/resampler.cpp transport/reduction.cpp
  PROPERTIES COMPILE_OPTIONS -O3)
# The conda packages that those libraries come from, with what they need in turn.
set(image_packages fmt giflib leptonica libdeflate libjpeg-turbo liblzma libpng libtiff libutf8proc
  libwebp-base libzlib nlohmann_json openjpeg zstd)

if(INSPAN_BUILD_LOADER)
  set(holders inspan_loader)
  add_layer(binding)
  include(../cmake/loader.cmake)
endif()
if(NOT INSPAN_BUILD_TRAINING)
  return()
endif()

include(CMakePackageConfigHelpers)
include(../cmake/libtorch.cmake)
find_package(CLI11 REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX QUIET)
option(INSPAN_WITH_MPI "Let CPU ranks on several hosts train together" ${MPI_FOUND})

# How the library's other files compile, and the tests that look inside it.
add_library(training_inside INTERFACE)
target_include_directories(training_inside SYSTEM INTERFACE ${libtorch_includes} ${cuda_includes})
target_compile_definitions(training_inside INTERFACE ${libtorch_definitions})
target_link_libraries(training_inside INTERFACE training_plain)

add_library(inspan::training ALIAS inspan_training)
add_executable(inspan-train)
target_link_libraries(inspan-train PRIVATE inspan_training)

set(style training_inside)
set(holders inspan_training)
add_layer(transport)
add_layer(comm)
add_layer(state)
add_layer(data)
add_layer(parallel)
add_layer(train)
use_library(train crc32c/crc32c.h crc32c)
# These make up inspan-train, and are no part of the library.
set(holders inspan-train)
add_layer(text)
use_library(text utf8proc.h utf8proc)
add_layer(labels)
add_layer(squad)
add_layer(models)
# LibTorch's headers take long to compile, so the folders of recipes/ are compiled with it.
function(add_recipe_layer folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(training_recipes PRIVATE ${sources})
endfunction()
add_layer(recipes)
add_recipe_layer(recipes/common)
add_recipe_layer(recipes/images)
add_recipe_layer(recipes/squad)
target_link_libraries(training_recipes PRIVATE CLI11::CLI11)
# They only set LibTorch to work, and optimising them further doubles the time to build.
target_compile_options(training_models PRIVATE -O1)
target_compile_options(training_recipes PRIVATE -O1)

set_source_files_properties(transport/mpi_transport.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(INSPAN_WITH_MPI)
  find_package(MPI COMPONENTS CXX REQUIRED)
  target_compile_definitions(training_transport PRIVATE INSPAN_WITH_MPI)
  target_link_libraries(training_transport PRIVATE MPI::MPI_CXX)
  target_link_libraries(inspan_training PRIVATE MPI::MPI_CXX)
endif()

target_compile_features(inspan_training PUBLIC cxx_std_20)
target_include_directories(inspan_training PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_include_directories(inspan_training SYSTEM PUBLIC ${libtorch_includes})
target_link_libraries(inspan_training PUBLIC ${libtorch_libraries} PRIVATE Threads::Threads
  ${CMAKE_DL_LIBS})
target_link_options(inspan_training PRIVATE LINKER:--no-undefined)
set_target_properties(inspan_training PROPERTIES EXPORT_NAME training
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS inspan_training EXPORT inspan LIBRARY DESTINATION lib)
set_target_properties(inspan-train PROPERTIES INSTALL_RPATH $ORIGIN/../lib
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS inspan-train)
if(INSPAN_BUNDLE_FROM)
  set(INSPAN_LIBTORCH_AT_RUN_TIME ${libtorch_folder} CACHE STRING
    "Where the installed files look for LibTorch's libraries")
  set(folder inspan-training)
  # Also for the tests that travel with the trainer.
  set(training_rpath $ORIGIN/../lib/${folder} ${INSPAN_LIBTORCH_AT_RUN_TIME} $ORIGIN/../lib
    CACHE INTERNAL "")
  bundle(inspan_training lib/libinspan_training.so ${folder} $ORIGIN/${folder}
    ${INSPAN_LIBTORCH_AT_RUN_TIME})
  bundle(inspan-train bin/inspan-train ${folder} ${training_rpath})
  bundle_licences(${folder} cli11 lerc libcrc32c ${image_packages})
  # The compiler of a project that uses the library may have an older one.
  target_link_libraries(inspan_training INTERFACE
    $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/${folder}/libstdc++.so.6>)
endif()
install(DIRECTORY include/ DESTINATION include)
install(EXPORT inspan NAMESPACE inspan:: FILE inspanConfig.cmake DESTINATION lib/cmake/inspan)
write_basic_package_version_file(inspanConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/inspanConfigVersion.cmake DESTINATION lib/cmake/inspan)
