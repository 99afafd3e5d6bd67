find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp autograd/*.cpp commands/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_DOMAIN deepnet NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_compile_definitions(_core PRIVATE DEEPNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE deepnet_tools)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
# nanobind's own sources are not written for a unity build, or for our warnings.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^nanobind")
set_target_properties(${targets} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF COMPILE_OPTIONS -w)

# deepnet holds OpenBLAS to one thread. With a hidden copy of its own, that cannot reach NumPy's or PyTorch's.
find_library(DEEPNET_OPENBLAS_ARCHIVE libopenblas.a HINTS ${deepnet_openblas_LIBRARY_DIRS} ${deepnet_openblas_LIBDIR} REQUIRED)
get_target_property(shared PkgConfig::deepnet_openblas INTERFACE_LINK_LIBRARIES)
list(JOIN shared $<SEMICOLON> shared)
set_target_properties(PkgConfig::deepnet_openblas PROPERTIES INTERFACE_LINK_LIBRARIES
                      "$<IF:$<BOOL:$<TARGET_PROPERTY:OWN_OPENBLAS>>,${DEEPNET_OPENBLAS_ARCHIVE}$<SEMICOLON>pthread,${shared}>")
set_target_properties(_core PROPERTIES OWN_OPENBLAS ON)

# The package is put together in python/ of the build folder. Its stubs are written from the module itself.
set(package ${PROJECT_BINARY_DIR}/python/deepnet)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
if(NOT DEEPNET_SANITIZE)
  set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${package}:$ENV{PYTHONPATH} ${Python_EXECUTABLE} -B)
  add_custom_command(TARGET _core POST_BUILD WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                     COMMAND ${python} -m nanobind.stubgen -q -m _core -p stubs.patterns -o ${package}/_core.pyi
                     COMMAND ${python} generate.py --stub ${package}/_flags.pyi)
endif()

set(DEEPNET_PYTHON ${Python_EXECUTABLE} CACHE INTERNAL "What the module is built for")
if(SKBUILD)
  set_target_properties(_core deepnet_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON OWN_OPENBLAS ON)
  install(FILES ${package}/_core.pyi ${package}/_flags.pyi DESTINATION deepnet COMPONENT python)
  install(TARGETS _core LIBRARY DESTINATION deepnet COMPONENT python)
  install(TARGETS deepnet_program RUNTIME DESTINATION deepnet/bin COMPONENT python)
  install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME deepnet COMPONENT python)
else()
  file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src/deepnet CONFIGURE_DEPENDS
       src/deepnet/*.py src/deepnet/py.typed)
  file(MAKE_DIRECTORY ${package}/torch ${package}/bin ${package}/../bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/deepnet ${package}/bin/deepnet SYMBOLIC)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/launcher.py ${package}/../bin/deepnet SYMBOLIC)
  foreach(file IN LISTS files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/src/deepnet/${file} ${package}/${file} SYMBOLIC)
  endforeach()
endif()
