# Makes a static library from the sources in some folders. A unity build compiles each folder as one file, or each
# list of folders, such as io+config: the fewer the files, the less often the same headers are compiled.
function(deepnet_folders target)
  add_library(${target} STATIC)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(group IN LISTS ARGN)
    string(REPLACE + ";" patterns ${group})
    list(TRANSFORM patterns APPEND /*.cpp)
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
    string(MAKE_C_IDENTIFIER ${group} name)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()
