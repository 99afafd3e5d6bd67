# Finds a dependency, or stops with the version that is needed and a way to get it.
find_package(PkgConfig REQUIRED)

function(deepnet_lacks name version)
  message(FATAL_ERROR
    "deepnet needs ${name} ${version} or later, with its development files, and this system has none that new. "
    "conda-forge has all that deepnet needs: docs/install.md gives the commands, under \"With conda-forge\".")
endfunction()

# The version is compared here, because some packages refuse a request for an earlier major version.
macro(deepnet_need_package name version)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND OR (DEFINED ${name}_VERSION AND ${name}_VERSION VERSION_LESS ${version}))
    deepnet_lacks(${name} ${version})
  endif()
endmacro()

# The same through pkg-config. Gives the target PkgConfig::<target>.
macro(deepnet_need_module target module version)
  pkg_check_modules(${target} QUIET IMPORTED_TARGET GLOBAL "${module}>=${version}")
  if(NOT ${target}_FOUND)
    deepnet_lacks(${module} ${version})
  endif()
endmacro()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  deepnet_lacks(GCC 11)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
  deepnet_lacks(Clang 14)
endif()
