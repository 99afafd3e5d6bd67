#pragma once

// No C++ library reads tokenizer.json or fetches from the hub, so tools/python/src/deepnet/_helper.py does
// both.

#include <functional>

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// Takes a request and its attachments, with a null byte between them, and gives JSON.
using PythonHelper = std::function<std::string(const std::string&)>;

/// For the Python package, which calls the helper itself. Its `deepnet` command names a program in
/// DEEPNET_HELPER.
void use_python_helper(PythonHelper helper);
bool has_python_helper();

/// The helper's answer. What it refuses becomes an Error.
Json ask_python(const Json& request, std::initializer_list<std::string_view> attachments = {});

}  // namespace deepnet::tools
