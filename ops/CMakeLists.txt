file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(deepnet_ops STATIC ${sources})
target_link_libraries(deepnet_ops PUBLIC deepnet_engine PRIVATE PkgConfig::deepnet_openblas PkgConfig::deepnet_hwy)
# It includes itself once for each instruction set.
set_source_files_properties(kernels/targets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
