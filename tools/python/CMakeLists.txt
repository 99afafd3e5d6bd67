find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core STABLE_ABI NB_DOMAIN deepnet NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_compile_definitions(_core PRIVATE DEEPNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE deepnet_tools_commands)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
# nanobind's own sources are not written for a unity build, or for our warnings.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^nanobind")
set_target_properties(${targets} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF COMPILE_OPTIONS -w)

# deepnet holds OpenBLAS to one thread. With a hidden copy of its own, that cannot reach NumPy's or PyTorch's.
find_library(DEEPNET_OPENBLAS_ARCHIVE libopenblas.a HINTS ${deepnet_openblas_LIBRARY_DIRS} ${deepnet_openblas_LIBDIR} REQUIRED)
set_target_properties(PkgConfig::deepnet_openblas PROPERTIES INTERFACE_LINK_LIBRARIES "${DEEPNET_OPENBLAS_ARCHIVE};pthread")

set(DEEPNET_PYTHON ${Python_EXECUTABLE} CACHE INTERNAL "What the module is built for")
if(SKBUILD)
  set_target_properties(_core deepnet_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _core LIBRARY DESTINATION deepnet COMPONENT python)
  install(TARGETS deepnet_program RUNTIME DESTINATION deepnet/bin COMPONENT python)
  install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME deepnet COMPONENT python)
else()
  # The package is put together in python/ of the build folder, for the tests.
  set(package ${PROJECT_BINARY_DIR}/python/deepnet)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS src/deepnet/*.py* src/deepnet/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
