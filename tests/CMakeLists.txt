find_package(Catch2 REQUIRED)

# A program for each folder, named in ctest by it.
function(add_suite name library)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${library} Catch2::Catch2WithMain)
  target_compile_definitions(test_${name} PRIVATE DEEPNET_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  target_compile_options(test_${name} PRIVATE -O0) # the time is in the libraries, and in compiling
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

find_package(Threads REQUIRED)
add_suite(engine "deepnet_ops;Threads::Threads")
add_suite(ops deepnet_ops)
add_suite(models deepnet_models)
if(DEEPNET_BUILD_PROGRAM)
  add_suite(tools "deepnet_tools;ZLIB::ZLIB;PkgConfig::sentencepiece")
  add_suite(cli deepnet_report)
  add_dependencies(test_cli deepnet_program)
  target_compile_definitions(test_cli PRIVATE DEEPNET_PROGRAM="$<TARGET_FILE:deepnet_program>"
                                              DEEPNET_RECIPES="${PROJECT_SOURCE_DIR}/docs/recipes")
endif()
