include(CMakePackageConfigHelpers)
include(../cmake/libtorch.cmake)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX QUIET)
option(INSPAN_WITH_MPI "Let CPU ranks on several hosts train together" ${MPI_FOUND})

# How the library's own files compile, and the tests that look inside it.
add_library(training_inside INTERFACE)
target_include_directories(training_inside INTERFACE . include ../src)
target_include_directories(training_inside SYSTEM INTERFACE ${libtorch_includes} ${cuda_includes})
target_compile_definitions(training_inside INTERFACE ${libtorch_definitions})
target_link_libraries(training_inside INTERFACE fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_library(inspan_training SHARED)
add_library(inspan::training ALIAS inspan_training)
add_executable(inspan-train)
target_link_libraries(inspan-train PRIVATE inspan_training)

# One target a folder, compiled as one file, as in src/.
function(add_layer folder)
  set(path ${folder} ${ARGN})
  list(GET path -1 path)
  file(GLOB sources CONFIGURE_DEPENDS ${path}/*.cpp)
  add_library(training_${folder} OBJECT ${sources})
  set_target_properties(training_${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(training_${folder} PRIVATE training_inside)
  target_sources(${holder} PRIVATE $<TARGET_OBJECTS:training_${folder}>)
endfunction()

set(holder inspan_training)
add_layer(base ../src/base)
add_layer(transport)
add_layer(comm)
add_layer(state)
add_layer(data)
add_layer(images)
add_layer(parallel)
add_layer(train)
# These make up inspan-train, and are no part of the library.
set(holder inspan-train)
add_layer(text)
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

# Each as its header, its library, and nothing else: not all come with files for CMake.
foreach(need jpeglib.h:jpeg png.h:png webp/decode.h:webp utf8proc.h:utf8proc)
  string(REPLACE : ";" need ${need})
  list(POP_FRONT need header name)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  target_include_directories(training_images SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  target_link_libraries(inspan_training PRIVATE ${${name}_LIBRARY})
endforeach()
target_include_directories(training_base SYSTEM PRIVATE ${utf8proc_INCLUDE_DIR})
target_include_directories(training_text SYSTEM PRIVATE ${utf8proc_INCLUDE_DIR})
target_link_libraries(inspan-train PRIVATE ${utf8proc_LIBRARY})

set_source_files_properties(images/resampler.cpp transport/reduction.cpp
  PROPERTIES COMPILE_OPTIONS -O3)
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
  bundle_licences(${folder} cli11 fmt libjpeg-turbo libpng libutf8proc libwebp-base libzlib
    nlohmann_json)
  # The compiler of a project that uses the library may have an older one.
  target_link_libraries(inspan_training INTERFACE
    $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/${folder}/libstdc++.so.6>)
endif()
install(DIRECTORY include/ DESTINATION include)
install(EXPORT inspan NAMESPACE inspan:: FILE inspanConfig.cmake DESTINATION lib/cmake/inspan)
write_basic_package_version_file(inspanConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/inspanConfigVersion.cmake DESTINATION lib/cmake/inspan)
