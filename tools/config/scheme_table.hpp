#pragma once

#include "models/scheme.hpp"

namespace deepnet::tools {

/// The schemes that one call can name: the built-in ones, and the Python functions that it was given.
class SchemeTable {
 public:
  /// A function's name starts with this, so that a stored run says where its scheme is to be found.
  static constexpr std::string_view kFunctionPrefix = "py-";
  static bool is_function(std::string_view name) { return name.starts_with(kFunctionPrefix); }
  /// "damped" for py-damped, and for py-damped-2, which is the second function of that name in its call.
  static std::string function_name(std::string_view name);

  void add(Scheme scheme) { own_.push_back(std::move(scheme)); }
  bool has_own(std::string_view name) const { return std::ranges::count(own_, name, &Scheme::name) > 0; }

  /// For a function that the call lacks, a scheme that asks for it when a model is built.
  Scheme find(const std::string& name) const;
  /// The schemes in "a,b,c"; "all" stands for every published one.
  std::vector<Scheme> list(const std::string& names) const;

 private:
  std::vector<Scheme> own_;
};

}  // namespace deepnet::tools
