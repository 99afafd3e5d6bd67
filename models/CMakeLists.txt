deepnet_folder(models/layers OBJECT PUBLIC deepnet_ops)
deepnet_folder(models/schemes OBJECT PUBLIC deepnet_ops PRIVATE PkgConfig::deepnet_muparser)
deepnet_folder(models/decoding OBJECT PUBLIC deepnet_ops)

deepnet_folder(models STATIC PUBLIC deepnet_ops PRIVATE PkgConfig::deepnet_muparser)
foreach(folder layers schemes decoding)
  target_sources(deepnet_models PRIVATE $<TARGET_OBJECTS:deepnet_models_${folder}>)
endforeach()
