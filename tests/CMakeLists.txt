deepnet_need_package(Catch2 2.13)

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
  add_suite(tools "deepnet_tools_studies;PkgConfig::sentencepiece")
  add_suite(cli deepnet_tools_io)
  add_dependencies(test_cli deepnet_program)
  target_compile_definitions(test_cli PRIVATE DEEPNET_PROGRAM="$<TARGET_FILE:deepnet_program>"
                                              DEEPNET_RECIPES="${PROJECT_SOURCE_DIR}/docs/recipes"
                                              DEEPNET_RELEASES="${CMAKE_CURRENT_SOURCE_DIR}/release")
  if(MPI_CXX_FOUND AND MPIEXEC_EXECUTABLE)
    target_compile_definitions(test_cli PRIVATE DEEPNET_MPIRUN="${MPIEXEC_EXECUTABLE}")
  endif()
endif()

# The lint's rule on includes must be able to fail.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/upside_down/models/layers/a.hpp "#include \"models/scheme.hpp\"\n")
add_test(NAME include_order COMMAND ${PROJECT_SOURCE_DIR}/tools/check-includes ${CMAKE_CURRENT_BINARY_DIR}/upside_down)
set_tests_properties(include_order PROPERTIES PASS_REGULAR_EXPRESSION "models/layers may not include models/scheme.hpp")

# The tutorial's programs, built as a user's would be, with what each must print.
function(add_example name output)
  add_executable(example_${name} ${PROJECT_SOURCE_DIR}/docs/examples/${name}.cpp)
  target_link_libraries(example_${name} PRIVATE deepnet::deepnet)
  target_compile_options(example_${name} PRIVATE -O0)
  add_test(NAME example_${name} COMMAND example_${name})
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${output}" FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error")
endfunction()
add_example(first_gradient "loss 7, dx 1 2 3, dw 14.*n2 -> n3")
add_example(new_op "the gradient is right")
add_example(checkpointing "span  0: 100 MiB, 400 layers.*span  1:  25 MiB, 800 layers.*span 20:   6 MiB, 800 layers")
add_example(thousand_layers "decoder layer 124: 0.[1-9].*encoder layer 124: 0.0.*update 3: loss")
add_example(own_scheme "grad_last [^\n]*holds.*norm_input [^\n]*holds.*update_sgd [^\n]*holds.*update 1: loss [23].*held-out loss 0\\.[0-4]., the same")
add_example(own_model "update 1: loss [34].*update 50: loss 0.*block  0: [^\n]* 0\\.0*[1-9].*block 99: [^\n]* 0\\.0*[1-9]")
