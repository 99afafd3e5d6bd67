# The target deepnet::deepnet, its installation, and the packages.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The public headers. deepnet.hpp has the first release's; the others are included one by one, so that their names
# cannot collide with those of a program that says `using namespace deepnet`.
set(waiting models/deepnet.hpp ops/activations.hpp ops/positions.hpp ops/streams.hpp
            models/description.hpp models/files/weight_files.hpp
            models/layers/attention.hpp models/layers/feed_forward.hpp models/layers/output.hpp
            models/training/held_out_loss.hpp models/training/learner.hpp
            models/measure/audit.hpp models/measure/depth_laws.hpp models/measure/model_update.hpp
            models/measure/probe.hpp models/measure/recorder.hpp)

# They are copied under deepnet/, with all that they include, so that they cannot collide with a user's own engine/
# or models/.
set(copied "")
while(waiting)
  list(POP_FRONT waiting header)
  if(header IN_LIST copied)
    continue()
  endif()
  list(APPEND copied ${header})
  file(STRINGS ${header} included REGEX "^#include \"")
  list(TRANSFORM included REPLACE "#include \"(.*)\"" "\\1")
  list(APPEND waiting ${included})

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REPLACE "#include \"" "#include \"deepnet/" text "${text}")
  string(REPLACE models/deepnet.hpp deepnet.hpp header ${header})
  file(CONFIGURE OUTPUT include/deepnet/${header} CONTENT "@text@" @ONLY)
endwhile()

add_library(deepnet_library INTERFACE)
add_library(deepnet::deepnet ALIAS deepnet_library)
set_target_properties(deepnet_library PROPERTIES EXPORT_NAME deepnet)
target_compile_features(deepnet_library INTERFACE cxx_std_20)
target_include_directories(deepnet_library INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                                                     $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(deepnet_library INTERFACE fmt::fmt $<LINK_ONLY:deepnet_models>)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/deepnet)
install(TARGETS deepnet_library deepnet_models deepnet_ops deepnet_engine EXPORT deepnet-targets)
install(EXPORT deepnet-targets NAMESPACE deepnet:: DESTINATION ${cmake_folder})
write_basic_package_version_file(deepnet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES tools/package/deepnet-config.cmake ${PROJECT_BINARY_DIR}/deepnet-config-version.cmake DESTINATION ${cmake_folder})
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/deepnet TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
if(DEEPNET_BUILD_PROGRAM)
  install(TARGETS deepnet_program)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The deepnet maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-pthread)
# What a program that links the library needs, and what saves a figure as SVG or PDF.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libfmt-dev, libhwy-dev, libmuparser-dev, libopenblas-pthread-dev, libtbb-dev, pkg-config, zlib1g-dev, nodejs, librsvg2-bin")
set(CPACK_STRIP_FILES ON)
include(CPack)
