deepnet_need_package(CLI11 2.1)
deepnet_need_package(tomlplusplus 3.0)
deepnet_need_module(archive libarchive 3.4)
deepnet_need_module(icu icu-uc 60)
deepnet_need_module(sentencepiece sentencepiece 0.1.96)
deepnet_need_module(utf8proc libutf8proc 2.5)

# The toy tasks, the diagnosis, and the results of probe and verify. They read no file, and so link without
# SentencePiece, the decompressors and MPI. tests/portable holds them to that.
set(portable
    io/console.cpp io/table.cpp io/text.cpp
    config/data_config.cpp config/model_description.cpp config/model_settings.cpp config/settings.cpp
    data/dataset.cpp data/toy_language.cpp data/toy_tasks.cpp data/vocabulary.cpp
    diagnose/blind_loss.cpp diagnose/causes.cpp diagnose/diagnosis.cpp diagnose/evidence.cpp diagnose/verdict.cpp
    probe/report.cpp probe/text.cpp verify/laws.cpp verify/text.cpp)
list(TRANSFORM portable PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_library(deepnet_tools_portable STATIC ${portable})
target_link_libraries(deepnet_tools_portable PUBLIC deepnet_models nlohmann_json::nlohmann_json PRIVATE PkgConfig::utf8proc)

deepnet_folders(deepnet_tools io+config+data+score+translate store+report+interop diagnose+train+sweep+probe+verify+audit+schemes+.
                EXCEPT ${portable})
target_link_libraries(deepnet_tools PUBLIC deepnet_tools_portable tomlplusplus::tomlplusplus
                      PRIVATE ZLIB::ZLIB PkgConfig::archive PkgConfig::icu PkgConfig::sentencepiece)
if(MPI_CXX_FOUND)
  target_link_libraries(deepnet_tools PRIVATE MPI::MPI_CXX)
  target_compile_definitions(deepnet_tools PRIVATE DEEPNET_WITH_MPI)
endif()

# The report's style and scripts become string constants, so that the program is one file.
set(assets style.css page.js styles.js setups.js axes.js lines.js heat.js layers.js runs.js probes.js sweeps.js studies.js start.js)
list(TRANSFORM assets PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/web/)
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
