# Each folder here holds the example programs and the flags of the release with that commit. Never edit one: it stands
# for what users have written. tests/install/run builds the programs, and tests/cli/release_test.cpp checks the flags.
cmake_minimum_required(VERSION 3.21)
project(released CXX)
find_package(deepnet REQUIRED)
enable_testing()
set(expect ${CMAKE_CURRENT_SOURCE_DIR}/../expect)

function(add_released release name output)
  add_executable(${release}_${name} ${release}/examples/${name}.cpp)
  target_link_libraries(${release}_${name} PRIVATE deepnet::deepnet)
  add_test(NAME ${release}_${name} COMMAND ${expect} 0 "${output}" $<TARGET_FILE:${release}_${name}>)
endfunction()

add_released(33a26bb first_gradient "loss 7, dx 1 2 3, dw 14.*n2 -> n3")
add_released(33a26bb new_op "the gradient is right")
add_released(33a26bb checkpointing "span  0: 100 MiB, 400 layers.*span  1:  25 MiB, 800 layers.*span 20:   6 MiB, 800 layers")
add_released(33a26bb thousand_layers "decoder layer 124: 0.[1-9].*encoder layer 124: 0.0.*update 3: loss")

add_executable(first_release_api first_release_api.cpp)
target_link_libraries(first_release_api PRIVATE deepnet::deepnet)
target_compile_options(first_release_api PRIVATE -Wno-deprecated-declarations)
add_test(NAME first_release_api COMMAND ${expect} 0 "gradient 3, hint false" $<TARGET_FILE:first_release_api>)
