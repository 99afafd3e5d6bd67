# A user's project. With DEEPNET_URL it fetches deepnet from git; without, it finds the installed one.
cmake_minimum_required(VERSION 3.21)
project(consumer CXX)

if(DEEPNET_URL)
  include(FetchContent)
  FetchContent_Declare(deepnet GIT_REPOSITORY ${DEEPNET_URL} GIT_TAG ${DEEPNET_TAG})
  FetchContent_MakeAvailable(deepnet)
else()
  find_package(deepnet REQUIRED)
endif()

foreach(example thousand_layers own_scheme own_model)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE deepnet::deepnet)
endforeach()
