# Copies the libraries that `loader` needs from `toolchain` to its folder, under names of their own.
# The dynamic linker knows libraries by name: with the usual names, Pillow would get our libjpeg, or
# we would get torchvision's, whichever was loaded first.
cmake_path(GET loader PARENT_PATH folder)

function(patchelf)
  execute_process(COMMAND ${toolchain}/bin/patchelf ${ARGN} OUTPUT_VARIABLE output
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" output "${output}")
  set(patchelf_lines ${output} PARENT_SCOPE)
endfunction()

function(isolate file)
  patchelf(--print-needed "${file}")
  foreach(name IN LISTS patchelf_lines)
    if(name MATCHES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s)\\.so)")
      continue()
    elseif(name MATCHES "^libLerc")  # see training/binding/interface.cpp
      patchelf(--remove-needed ${name} "${file}")
      continue()
    elseif(name MATCHES "^libstdc")
      message(FATAL_ERROR "${file} needs ${name}, which the loader cannot share with PyTorch.")
    endif()
    string(REGEX REPLACE "^lib" "libinspan-" own ${name})
    if(NOT EXISTS "${folder}/${own}")
      file(REAL_PATH "${toolchain}/lib/${name}" real)
      file(INSTALL "${real}" DESTINATION "${folder}" RENAME ${own})
      patchelf(--set-soname ${own} "${folder}/${own}")
      isolate("${folder}/${own}")
    endif()
    patchelf(--replace-needed ${name} ${own} "${file}")
  endforeach()
  patchelf(--force-rpath --set-rpath "$ORIGIN" "${file}")
endfunction()

isolate("${loader}")
