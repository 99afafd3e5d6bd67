deepnet_need_package(CLI11 2.1)
deepnet_need_package(tomlplusplus 3.0)
deepnet_need_package(BZip2 1.0)
deepnet_need_module(lzma liblzma 5.2)
deepnet_need_module(zstd libzstd 1.4)
deepnet_need_module(sentencepiece sentencepiece 0.1.96)
deepnet_need_module(utf8proc libutf8proc 2.5)
find_package(Iconv REQUIRED)

# These two know nothing of the model.
deepnet_folders(deepnet_tools_io io)
target_link_libraries(deepnet_tools_io PUBLIC deepnet_models nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
               PRIVATE ZLIB::ZLIB BZip2::BZip2 PkgConfig::lzma PkgConfig::zstd Iconv::Iconv PkgConfig::utf8proc)
deepnet_folders(deepnet_tools_report report)
target_link_libraries(deepnet_tools_report PUBLIC deepnet_tools_io)

# The report's style and scripts become string constants, so that the program is one file.
set(assets style.css page.js styles.js setups.js axes.js lines.js heat.js layers.js runs.js probes.js sweeps.js studies.js start.js)
list(TRANSFORM assets PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/report/web/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(asset IN LISTS assets)
  file(READ ${asset} content)
  cmake_path(GET asset EXTENSION extension)
  string(APPEND text${extension} "${content}")
endforeach()
file(CONFIGURE OUTPUT generated/page_assets.inc @ONLY CONTENT [[
constexpr std::string_view kPageStyle = R"asset(@text.css@)asset";
constexpr std::string_view kPageScript = R"asset(@text.js@)asset";
]])
target_include_directories(deepnet_tools_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

deepnet_folders(deepnet_tools_config config)
target_link_libraries(deepnet_tools_config PUBLIC deepnet_models deepnet_tools_io)
deepnet_folders(deepnet_tools_data data)
target_link_libraries(deepnet_tools_data PUBLIC deepnet_tools_config PRIVATE PkgConfig::sentencepiece)
deepnet_folders(deepnet_tools_store store)
target_link_libraries(deepnet_tools_store PUBLIC deepnet_tools_data)
deepnet_folders(deepnet_tools_evaluate evaluate)
target_link_libraries(deepnet_tools_evaluate PUBLIC deepnet_tools_store)
deepnet_folders(deepnet_tools_interop interop)
target_link_libraries(deepnet_tools_interop PUBLIC deepnet_tools_evaluate)
deepnet_folders(deepnet_tools_train train)
target_link_libraries(deepnet_tools_train PUBLIC deepnet_tools_evaluate)
if(MPI_CXX_FOUND)
  target_link_libraries(deepnet_tools_train PRIVATE MPI::MPI_CXX)
  target_compile_definitions(deepnet_tools_train PRIVATE DEEPNET_WITH_MPI)
endif()
deepnet_folders(deepnet_tools_studies studies)
target_link_libraries(deepnet_tools_studies PUBLIC deepnet_tools_train deepnet_tools_interop deepnet_tools_report)
deepnet_folders(deepnet_tools_commands commands)
target_link_libraries(deepnet_tools_commands PUBLIC deepnet_tools_studies)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(deepnet_program ${sources})
set_target_properties(deepnet_program PROPERTIES OUTPUT_NAME deepnet)
target_compile_definitions(deepnet_program PRIVATE DEEPNET_VERSION="${PROJECT_VERSION}")
target_link_libraries(deepnet_program PRIVATE deepnet_tools_commands CLI11::CLI11)

# These have no hot loop, and so compile in three quarters of the time.
foreach(target tools_config tools_interop tools_studies tools_commands program)
  target_compile_options(deepnet_${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

if(DEEPNET_BUILD_PYTHON)
  add_subdirectory(python)
endif()

add_executable(bench_products EXCLUDE_FROM_ALL bench/products.cpp)
target_link_libraries(bench_products PRIVATE deepnet_ops)
