deepnet_folders(deepnet_engine .)
target_link_libraries(deepnet_engine PUBLIC fmt::fmt PRIVATE TBB::tbb)
target_compile_features(deepnet_engine PUBLIC cxx_std_20)
target_include_directories(deepnet_engine PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
