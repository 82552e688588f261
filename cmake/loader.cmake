# The shared library behind inspan.ImageLoader. It is loaded into programs that have their own C++
# runtime and image libraries, of any age, so it shares none of them.
set(exports ${PROJECT_SOURCE_DIR}/training/binding/exports.map)
set(folder lib/inspan/loader)
target_link_libraries(inspan_loader PRIVATE Threads::Threads)
target_link_options(inspan_loader PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined
  LINKER:--version-script=${exports})
set_target_properties(inspan_loader PROPERTIES LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS inspan_loader LIBRARY DESTINATION ${folder})
if(INSPAN_BUNDLE_FROM)
  install(CODE "set(toolchain [[${INSPAN_BUNDLE_FROM}]])
    set(loader \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/libinspan_loader.so\")")
  install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/isolate.cmake)
  bundle_licences(inspan ${image_packages})
endif()
