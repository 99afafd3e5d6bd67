# Makes the target deepnet_<folder> from a folder's sources, such as deepnet_ops_fused from ops/fused.
#   deepnet_folder(ops/fused OBJECT|STATIC [PUBLIC ...] [PRIVATE ...])
# The library's folders are OBJECT, and are gathered into one archive for ops and one for models.
function(deepnet_folder folder kind)
  string(REPLACE / _ target deepnet_${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  add_library(${target} ${kind} ${sources})
  target_link_libraries(${target} ${ARGN})
endfunction()
