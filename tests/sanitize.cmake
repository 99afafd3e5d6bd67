add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_compile_definitions(_GLIBCXX_ASSERTIONS DEEPNET_SANITIZED)
# The tests start the program a thousand times, and a movable one would relocate UBSan's tables each time.
add_link_options(-fsanitize=address,undefined $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)

function(deepnet_find_runtime variable name)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

# Python must load these before the module, and the programs that it starts must use the same ones.
deepnet_find_runtime(DEEPNET_CXX_RUNTIME libstdc++.so)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  deepnet_find_runtime(DEEPNET_ASAN_RUNTIME libasan.so)
else()
  deepnet_find_runtime(DEEPNET_ASAN_RUNTIME libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
  cmake_path(GET DEEPNET_ASAN_RUNTIME PARENT_PATH folder)
  # These warnings are about the headers of Catch2 and libstdc++.
  add_compile_options(-Wno-unknown-warning-option -Wno-c2y-extensions -Wno-deprecated-declarations)
  add_link_options(-shared-libasan LINKER:-rpath,${folder})
endif()
