find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(fmt REQUIRED)
find_package(ftxui REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)

# One library a folder, named after the last part of its path. A folder includes only those before
# it; tools/check_layers.py reads the order from here. Each compiles as one file, which makes
# building and linting several times faster.
function(add_layer folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(inspan_${name} STATIC ${sources})
  target_include_directories(inspan_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(inspan_${name} PUBLIC ${ARGN})
  set_target_properties(inspan_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

add_layer(base fmt::fmt nlohmann_json::nlohmann_json)
add_layer(base/yaml inspan_base yaml-cpp::yaml-cpp)
add_layer(machine/os inspan_base Threads::Threads)
add_layer(machine/device inspan_os ${CMAKE_DL_LIBS})
add_layer(machine/lease inspan_device)
add_layer(jobs/diagnose inspan_device)
add_layer(jobs/diagnose/probe inspan_diagnose)
add_layer(jobs/job inspan_lease inspan_diagnose)
add_layer(jobs/keeper inspan_job inspan_probe)
add_layer(jobs/launch inspan_job)
add_layer(jobs/launch/other_launchers inspan_job inspan_yaml)
add_layer(jobs/inspect inspan_keeper)
add_layer(jobs/doctor inspan_launch)
add_layer(tuning/search inspan_base Eigen3::Eigen)
add_layer(tuning/sweep inspan_search inspan_os inspan_yaml)
add_layer(tuning/study inspan_os inspan_search SQLite3::SQLite3)
add_layer(tuning/metrics inspan_study ${PCRE2_LIBRARY})
add_layer(tuning/loop inspan_launch inspan_metrics inspan_sweep)
add_layer(ui/text inspan_loop inspan_inspect inspan_doctor)
add_layer(ui/top inspan_text ftxui::dom)
add_layer(ui/report inspan_text)
add_layer(ui/cli inspan_top inspan_report inspan_keeper inspan_other_launchers CLI11::CLI11)
target_compile_definitions(inspan_base PUBLIC INSPAN_VERSION="${PROJECT_VERSION}")

# Unoptimised, Eigen's matrix products are too slow even for tests, and UBSan breaks their prefetches.
set_source_files_properties(tuning/search/gaussian_process.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Debug>:-O1;-fno-sanitize=undefined>")

# Only the header: libpq is loaded when a study needs it.
target_include_directories(inspan_study SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIR})

# The program carries what it puts on its jobs' PYTHONPATH: the stack hook, and the package.
file(READ jobs/launch/python/sitecustomize.py stack_hook)
set(python_folder ${PROJECT_SOURCE_DIR}/python)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS ${python_folder}/inspan/*.py)
foreach(file ${package_files})
  file(READ ${file} text)
  file(RELATIVE_PATH name ${python_folder} ${file})
  string(APPEND package_entries "{\"${name}\", R\"python(${text})python\"},\n")
endforeach()
string(MD5 package_hash "${package_entries}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  jobs/launch/python/sitecustomize.py ${package_files})
configure_file(jobs/launch/python/python_sources.h.in generated/python_sources.h @ONLY)
target_include_directories(inspan_launch PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(READ jobs/doctor/python/examine.py examine_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS jobs/doctor/python/examine.py)
configure_file(jobs/doctor/python/examine_source.h.in generated/examine_source.h @ONLY)
target_include_directories(inspan_doctor PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(inspan ui/cli/main.cpp)
target_link_libraries(inspan PRIVATE inspan_cli)
install(TARGETS inspan)
if(INSPAN_BUNDLE_FROM)
  bundle(inspan bin/inspan inspan $ORIGIN/../lib/inspan)
  bundle_licences(inspan cli11 eigen fmt ftxui nlohmann_json yaml-cpp)
  install(FILES ${INSPAN_BUNDLE_FROM}/share/doc/pcre2/LICENCE.md
    DESTINATION share/licenses/inspan/pcre2)
endif()
