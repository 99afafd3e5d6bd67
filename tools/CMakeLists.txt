deepnet_need_package(CLI11 2.1)
deepnet_need_package(tomlplusplus 3.0)
deepnet_need_module(archive libarchive 3.4)
deepnet_need_module(icu icu-uc 60)
deepnet_need_module(sentencepiece sentencepiece 0.1.96)
deepnet_need_module(utf8proc libutf8proc 2.5)

deepnet_folders(deepnet_tools io+config+data+score+translate store+report+interop+eval+generate
                diagnose+train+watch+sweep+probe+verify+audit+schemes+plane+.)
target_link_libraries(deepnet_tools PUBLIC deepnet_models nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
                      PRIVATE ZLIB::ZLIB PkgConfig::archive PkgConfig::icu PkgConfig::sentencepiece PkgConfig::utf8proc)
if(MPI_CXX_FOUND)
  target_link_libraries(deepnet_tools PRIVATE MPI::MPI_CXX)
  target_compile_definitions(deepnet_tools PRIVATE DEEPNET_WITH_MPI)
endif()

# The report's style and scripts become string constants, so that the program is one file.
function(read_web variable)
  set(text "")
  foreach(pattern IN LISTS ARGN)
    file(GLOB files CONFIGURE_DEPENDS web/${pattern})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
    foreach(file IN LISTS files)
      file(READ ${file} content)
      string(APPEND text "${content}")
    endforeach()
  endforeach()
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()
read_web(style page/*.css report/*.css)
read_web(charts charts/*.js report/*.js)
read_web(page page/*.js report.js)
read_web(save save.js)
file(CONFIGURE OUTPUT generated/page_assets.inc @ONLY CONTENT [[
constexpr std::string_view kPageStyle = R"asset(@style@)asset";
constexpr std::string_view kPageScript = R"asset(@charts@@page@)asset";
]])
file(CONFIGURE OUTPUT generated/figure_script.inc @ONLY CONTENT [[
constexpr std::string_view kFigureScript = R"asset(@charts@@save@)asset";
]])
target_compile_options(deepnet_tools PRIVATE -Wno-overlength-strings)
target_include_directories(deepnet_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(deepnet_program ${sources})
set_target_properties(deepnet_program PROPERTIES OUTPUT_NAME deepnet)
target_compile_definitions(deepnet_program PRIVATE DEEPNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(deepnet_program PRIVATE deepnet_tools CLI11::CLI11)

if(DEEPNET_BUILD_PYTHON)
  add_subdirectory(python)
endif()

add_executable(bench_products EXCLUDE_FROM_ALL bench/products.cpp)
target_link_libraries(bench_products PRIVATE deepnet_ops)
