# The engine as WebAssembly, for `tools/dev lab`. It is a project of its own, so the native build knows nothing of it.
cmake_minimum_required(VERSION 3.21)
project(deepnet_lab LANGUAGES C CXX)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(LIBRARIES "" CACHE PATH "The folder that tools/lab/libraries has filled")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-O2 -msimd128 -fwasm-exceptions -fno-math-errno)
add_compile_definitions(FMT_HEADER_ONLY UTF8PROC_STATIC MUPARSER_STATIC)
include_directories(${root})
include_directories(SYSTEM ${LIBRARIES}/include ${LIBRARIES}/muparser/include ${LIBRARIES}/utf8proc ${LIBRARIES}/zlib)

add_library(libraries STATIC ${LIBRARIES}/utf8proc/utf8proc.c ${LIBRARIES}/zlib/crc32.c)
foreach(part IN ITEMS "" Base Bytecode Callback Error TokenReader)
  target_sources(libraries PRIVATE ${LIBRARIES}/muparser/src/muParser${part}.cpp)
endforeach()
target_compile_options(libraries PRIVATE -Os -w)

add_compile_options(-Wall -Wextra $<$<BOOL:${DEEPNET_WERROR}>:-Werror>)
include(${root}/tools/package/folder.cmake)
# browser/ stands in for these, but for the last two, which only `export` and `report` need.
set(left_out
    engine/cgroup.cpp engine/system_memory.cpp engine/threads.cpp ops/kernels/blas.cpp
    tools/data/vocabulary_pieces.cpp tools/io/decoder.cpp tools/io/decompressor.cpp tools/io/python_helper.cpp
    tools/io/atomic_folder.cpp tools/io/other_program.cpp)
list(TRANSFORM left_out PREPEND ${root})
deepnet_folders(core engine+ops/kernels+ops/elementary+ops/fused+ops/optim
                models/files+models/layers+models/transformer+models/schemes+models/decoding+models/training+models/measure
                FROM ${root} EXCEPT ${left_out})
set_source_files_properties(${root}ops/kernels/targets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
deepnet_folders(commands tools/io+tools/config+tools/data+tools/score+tools/translate+tools/store+tools/interop
                tools/diagnose+tools/train+tools/probe+tools/verify+tools/schemes+tools/plane+tools/lab
                FROM ${root} EXCEPT ${left_out})
target_compile_options(commands PRIVATE -Os)

file(GLOB browser CONFIGURE_DEPENDS browser/*.cpp)
add_executable(engine ${browser})
target_link_libraries(engine PRIVATE commands core libraries)
# From -O2 on, the linker runs wasm-opt, and conda-forge's is too old for this compiler.
target_link_options(engine PRIVATE -O1 -fwasm-exceptions --no-entry -sMODULARIZE -sEXPORT_NAME=createEngine
                    -sENVIRONMENT=worker -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=4MB -sASSERTIONS=0
                    -sEXPORTED_RUNTIME_METHODS=ccall -sINCOMING_MODULE_JS_API=instantiateWasm)
