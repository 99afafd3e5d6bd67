# nlohmann-json is only headers, so a user of the installed library does not need it.
deepnet_folders(deepnet_models files+layers+transformer+schemes+decoding+training+measure)
target_link_libraries(deepnet_models PUBLIC deepnet_ops
                      PRIVATE ZLIB::ZLIB PkgConfig::deepnet_muparser $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
