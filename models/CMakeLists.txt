# An archive of its own, so that the report can read files without linking the model. nlohmann-json is only headers,
# so a user of the installed library does not need it.
deepnet_folder(models/files STATIC PUBLIC deepnet_engine PRIVATE ZLIB::ZLIB $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

deepnet_folder(models/layers OBJECT PUBLIC deepnet_ops)
deepnet_folder(models/schemes OBJECT PUBLIC deepnet_ops PRIVATE PkgConfig::deepnet_muparser)
deepnet_folder(models/decoding OBJECT PUBLIC deepnet_ops)
deepnet_folder(models/training OBJECT PUBLIC deepnet_ops)
deepnet_folder(models/measure OBJECT PUBLIC deepnet_ops)

deepnet_folder(models STATIC PUBLIC deepnet_ops deepnet_models_files
               PRIVATE PkgConfig::deepnet_muparser $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
foreach(folder layers schemes decoding training measure)
  target_sources(deepnet_models PRIVATE $<TARGET_OBJECTS:deepnet_models_${folder}>)
endforeach()
