# The "fuzz" preset instruments everything. Other builds only compile the entry, to keep it linted.
add_library(fuzz_entry OBJECT libfuzzer.cpp)
if(NOT INSPAN_BUILD_FUZZERS)
  return()
endif()

add_executable(fuzz_program program_targets.cpp)
target_link_libraries(fuzz_program PRIVATE fuzz_entry inspan_loop inspan_batch -fsanitize=fuzzer)

# The parsers alone, since the whole training library takes minutes to build.
set(parsers images/exif.cpp core/files.cpp state/safetensors.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/training/)
add_executable(fuzz_training training_targets.cpp ${parsers})
target_link_libraries(fuzz_training PRIVATE fuzz_entry training_inside training_base training_text
  $<TARGET_PROPERTY:inspan_training,INTERFACE_LINK_LIBRARIES> ${utf8proc_LIBRARY} -fsanitize=fuzzer)
