find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
find_path(NVML_INCLUDE_DIR nvml.h REQUIRED NO_DEFAULT_PATH
  PATHS ${CMAKE_PREFIX_PATH}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)

# The tests' libnvidia-ml.so.1, in two generations. Python loads it too, so it has no sanitizers.
foreach(generation current legacy)
  add_library(nvml_${generation} SHARED standin/nvml_standin.cpp)
  target_include_directories(nvml_${generation} SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_link_libraries(nvml_${generation} PRIVATE nlohmann_json::nlohmann_json)
  target_compile_options(nvml_${generation} PRIVATE -fno-sanitize=all)
  target_link_options(nvml_${generation} PRIVATE -fno-sanitize=all)
  set_target_properties(nvml_${generation} PROPERTIES
    OUTPUT_NAME nvidia-ml SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin/${generation})
endforeach()
target_compile_definitions(nvml_legacy PRIVATE LEGACY_DRIVER)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_tests} fuzz/program_targets.cpp fuzz/seeded_test.cpp)
target_include_directories(unit_tests SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
target_link_libraries(unit_tests PRIVATE inspan_cli GTest::gmock_main rapidcheck)
target_compile_definitions(unit_tests PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_precompile_headers(unit_tests PRIVATE
  <filesystem> <fmt/format.h> <gmock/gmock.h> <nlohmann/json.hpp> <rapidcheck.h>)
# Tests take far longer to optimise than to run.
target_compile_options(unit_tests PRIVATE -O0)

include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")
