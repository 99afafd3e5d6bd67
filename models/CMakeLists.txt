file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(deepnet_models STATIC ${sources})
target_link_libraries(deepnet_models PUBLIC deepnet_ops PRIVATE PkgConfig::deepnet_muparser)
