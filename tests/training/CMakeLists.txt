find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "races\\.cpp$")
add_executable(training_tests ${sources} ../fuzz/training_targets.cpp ../fuzz/seeded_test.cpp)
set_target_properties(training_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(training_tests PRIVATE training_inside inspan::training GTest::gmock
  training_text training_squad training_models ${utf8proc_LIBRARY})
target_compile_definitions(training_tests PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
target_compile_options(training_tests PRIVATE -O0)
add_test(NAME training COMMAND training_tests)
if(INSPAN_BUNDLE_FROM)
  # The check that travels to a GPU machine runs them there.
  install(TARGETS training_tests)
  bundle(training_tests bin/training_tests inspan-training ${training_rpath})
  bundle_licences(inspan-training gtest)
endif()
# clang-tidy looks for its settings above the joined file.
configure_file(../.clang-tidy .clang-tidy COPYONLY)

# The shared-memory code needs nothing of LibTorch's libraries, so ThreadSanitizer sees all of it.
set(transport point_to_point reduction rendezvous segment segment_group shared_memory)
list(TRANSFORM transport REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/training/transport/\\1.cpp")
add_executable(transport_races races.cpp ${transport} $<TARGET_OBJECTS:training_base>)
set_target_properties(transport_races PROPERTIES UNITY_BUILD ON)
target_link_libraries(transport_races PRIVATE training_inside GTest::gmock_main ${utf8proc_LIBRARY})
target_compile_options(transport_races PRIVATE -O1 -g1 -fsanitize=thread)
target_link_options(transport_races PRIVATE -fsanitize=thread)
add_test(NAME transport_races COMMAND transport_races)
