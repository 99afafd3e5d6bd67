deepnet_need_package(Catch2 2.13)

# A program for each folder, named in ctest by it. With BY_FILE each file is a ctest entry, so that they share the cores.
function(add_suite name library)
  cmake_parse_arguments(PARSE_ARGV 2 suite BY_FILE "" "")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${library} Catch2::Catch2WithMain)
  target_compile_definitions(test_${name} PRIVATE DEEPNET_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
  target_compile_options(test_${name} PRIVATE -O0) # the time is in the libraries, and in compiling
  if(NOT suite_BY_FILE)
    add_test(NAME ${name} COMMAND test_${name})
    return()
  endif()
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    add_test(NAME ${name}/${stem} COMMAND test_${name} --filenames-as-tags "[#${stem}]")
    set_tests_properties(${name}/${stem} PROPERTIES FAIL_REGULAR_EXPRESSION "No tests ran")
    if(DEEPNET_SANITIZE) # OpenBLAS's unused threads would spin for a tenth of a second in each of a thousand starts
      set_tests_properties(${name}/${stem} PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
    endif()
  endforeach()
endfunction()

find_package(Threads REQUIRED)
add_suite(engine "deepnet_ops;Threads::Threads")
add_suite(ops deepnet_ops)
add_suite(models deepnet_models)
if(DEEPNET_BUILD_PROGRAM)
  add_suite(tools "deepnet_tools;PkgConfig::sentencepiece")
  add_suite(cli deepnet_tools BY_FILE)
  add_dependencies(test_cli deepnet_program)
  target_compile_definitions(test_cli PRIVATE DEEPNET_PROGRAM="$<TARGET_FILE:deepnet_program>"
                                              DEEPNET_RECIPES="${PROJECT_SOURCE_DIR}/docs/recipes"
                                              DEEPNET_RELEASES="${CMAKE_CURRENT_SOURCE_DIR}/release")
  if(MPI_CXX_FOUND AND MPIEXEC_EXECUTABLE)
    target_compile_definitions(test_cli PRIVATE DEEPNET_MPIRUN="${MPIEXEC_EXECUTABLE}")
  else()
    set_tests_properties(cli/mpi_test PROPERTIES DISABLED ON)
  endif()
endif()

# The tests that hand the module its memory in the oddest ways. `tools/dev python` runs all of them.
if(DEEPNET_BUILD_PYTHON AND DEEPNET_SANITIZE)
  add_test(NAME python COMMAND ${DEEPNET_PYTHON} -m pytest -q --capture=sys -p no:cacheprovider test_autograd.py test_schemes.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
  # Python frees little when it exits, so leaks are not looked for. The cost makes this long test start first.
  set_tests_properties(python PROPERTIES COST 100 ENVIRONMENT
    "LD_PRELOAD=${DEEPNET_ASAN_RUNTIME} ${DEEPNET_CXX_RUNTIME};ASAN_OPTIONS=detect_leaks=0;PYTHONPATH=${PROJECT_BINARY_DIR}/python;PATH=${PROJECT_BINARY_DIR}:$ENV{PATH}")
endif()

# The lint's rule on includes must be able to fail.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/upside_down/models/layers/a.hpp "#include \"models/scheme.hpp\"\n")
set(expect ${CMAKE_CURRENT_SOURCE_DIR}/expect)
add_test(NAME include_order COMMAND ${expect} 1 "models/layers may not include models/scheme.hpp"
                                    ${PROJECT_SOURCE_DIR}/tools/check-includes ${CMAKE_CURRENT_BINARY_DIR}/upside_down)
add_test(NAME expect_sees_the_status COMMAND ${expect} 0 right sh -c "echo right && false")
set_tests_properties(expect_sees_the_status PROPERTIES WILL_FAIL ON)

# The manual's programs, built as a user's would be, with what each must print.
function(add_example name output)
  add_executable(example_${name} ${PROJECT_SOURCE_DIR}/docs/examples/${name}.cpp)
  target_link_libraries(example_${name} PRIVATE deepnet::deepnet)
  target_compile_options(example_${name} PRIVATE -O0)
  set_target_properties(example_${name} PROPERTIES UNITY_BUILD OFF) # so that the .clang-tidy beside it applies
  add_test(NAME example_${name} COMMAND ${expect} 0 "${output}" $<TARGET_FILE:example_${name}>)
endfunction()
add_example(first_gradient "loss 7, dx 1 2 3, dw 14.*n2 -> n3")
add_example(new_op "the gradient is right")
add_example(checkpointing "span  0: 100 MiB, 400 layers.*span  1:  25 MiB, 800 layers.*span 20:   6 MiB, 800 layers")
add_example(thousand_layers "decoder layer 124: 0.[1-9].*encoder layer 124: 0.0.*update 3: loss")
add_example(own_scheme "grad_last [^\n]*holds.*norm_input [^\n]*holds.*update_sgd [^\n]*holds.*update 1: loss [23].*held-out loss 0\\.[0-4]., the same")
add_example(own_model "update 1: loss [34].*update 50: loss 0.*block  0: [^\n]* 0\\.0*[1-9].*block 99: [^\n]* 0\\.0*[1-9]")
