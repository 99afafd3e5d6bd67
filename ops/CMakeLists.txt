deepnet_folders(deepnet_ops kernels elementary+fused+optim)
target_link_libraries(deepnet_ops PUBLIC deepnet_engine PRIVATE PkgConfig::deepnet_openblas PkgConfig::deepnet_hwy)

# It includes itself once for each instruction set.
set_source_files_properties(kernels/targets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(DEEPNET_SANITIZE)
  target_compile_options(deepnet_ops PRIVATE -O1)
  # These keep a tile's sums in registers, and take a third of the time to compile. ASan still checks every access.
  # Highway's own emulation converts a NaN to an integer.
  set_source_files_properties(kernels/targets.cpp PROPERTIES COMPILE_OPTIONS
    "-O2;-fno-sanitize-address-use-after-scope;-fno-sanitize=null,alignment,pointer-overflow,object-size,float-cast-overflow")
  # Each instruction set is slow to compile here. So skip SSE4, and AVX-512 where it could not run.
  file(READ /proc/cpuinfo cpu)
  set(skipped HWY_SSE4)
  if(NOT cpu MATCHES avx512f)
    string(APPEND skipped "|HWY_AVX3")
  endif()
  set_source_files_properties(kernels/targets.cpp PROPERTIES COMPILE_DEFINITIONS DEEPNET_SKIPPED_TARGETS=${skipped})
endif()
