# Frees installed files from the toolchain, by installing the libraries that they need beside them.
# auditwheel does that too, but then puts a Python script in the program's place.
set(INSPAN_BUNDLE_FROM "" CACHE PATH "The conda environment whose libraries are installed too")

# Those that every system has, those of PyTorch, and our own.
set(unbundled "^(ld-linux|lib(c|m|dl|rt|pthread)\\.so|libtorch|libc10|libinspan)")

# Installs what `target` needs into lib/FOLDER, and has its `installed` copy look only in the places
# that follow. These come before LD_LIBRARY_PATH, which may hold an older libstdc++.
function(bundle target installed folder)
  string(JOIN : places ${ARGN})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${places}"
    INSTALL_RPATH_USE_LINK_PATH OFF BUILD_RPATH ${INSPAN_BUNDLE_FROM}/lib)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  string(CONFIGURE [=[
    if(POLICY CMP0207)
      cmake_policy(SET CMP0207 NEW)
    endif()
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:@target@>"
      RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES [[@unbundled@]])
    foreach(library IN LISTS libraries)
      string(FIND "${library}" [[@INSPAN_BUNDLE_FROM@/]] at)
      if(NOT at EQUAL 0)
        message(FATAL_ERROR "@target@ needs ${library}, which is not the toolchain's.")
      endif()
      # A wheel cannot hold links.
      file(REAL_PATH "${library}" real)
      cmake_path(GET library FILENAME name)
      file(INSTALL "${real}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/@folder@" RENAME "${name}")
    endforeach()
    # The compiler has added its own folder.
    file(RPATH_SET FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/@installed@" NEW_RPATH [[@places@]])
  ]=] code @ONLY)
  install(CODE "${code}")
endfunction()

# The licences of the conda packages that follow, and of the compiler's libraries.
function(bundle_licences folder)
  set(destination share/licenses/${folder})
  install(DIRECTORY ${INSPAN_BUNDLE_FROM}/share/licenses/gcc-libs DESTINATION ${destination})
  foreach(package ${ARGN})
    file(GLOB record ${INSPAN_BUNDLE_FROM}/conda-meta/${package}-[0-9]*.json)
    file(READ ${record} record)
    string(JSON unpacked GET "${record}" extracted_package_dir)
    if(EXISTS ${unpacked}/info/licenses)
      install(DIRECTORY ${unpacked}/info/licenses/ DESTINATION ${destination}/${package})
    else()
      message(WARNING "The licence of ${package} has gone from ${unpacked}, and is left out.")
    endif()
  endforeach()
endfunction()
