cmake_minimum_required(VERSION 3.21)
project(deepnet VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "An autograd engine for very deep transformers on a CPU")

option(DEEPNET_BUILD_PROGRAM "Build the deepnet program" ${PROJECT_IS_TOP_LEVEL})
option(DEEPNET_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(DEEPNET_WERROR "Treat warnings as errors" OFF)
option(DEEPNET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # the hot loops are vectorised by hand

add_compile_options(-Wall -Wextra -Wpedantic -fno-math-errno $<$<BOOL:${DEEPNET_WERROR}>:-Werror>)
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-subobject-linkage) # GCC takes each file of a unity build for a header
endif()
if(DEEPNET_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS DEEPNET_SANITIZED)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
pkg_check_modules(deepnet_openblas REQUIRED IMPORTED_TARGET GLOBAL openblas)
pkg_check_modules(deepnet_muparser REQUIRED IMPORTED_TARGET GLOBAL muparser)
pkg_check_modules(deepnet_hwy REQUIRED IMPORTED_TARGET GLOBAL libhwy)

# Each folder is a target, and may use only those above it in this list.
add_subdirectory(engine)
add_subdirectory(ops)
add_subdirectory(models)
if(DEEPNET_BUILD_PROGRAM)
  add_subdirectory(tools)
endif()
if(DEEPNET_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
