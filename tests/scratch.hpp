#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support.hpp"

namespace deepnet::test {

/// A temporary folder, with a space in its name.
class Scratch {
 public:
  Scratch() : path_((std::filesystem::temp_directory_path() / "deepnet test XXXXXX").string()) {
    require(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return std::filesystem::path(path_) / name; }
  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& content) const {
    std::ofstream(*this / name, std::ios::binary) << content;
    return *this / name;
  }
  std::string read(const std::string& name) const {
    std::ostringstream content;
    content << std::ifstream(*this / name, std::ios::binary).rdbuf();
    return content.str();
  }

 private:
  std::string path_;
};

/// `bytes` with a few of them changed, dropped or repeated.
inline std::string mutated(std::string bytes, Draws& draws) {
  for (Index edits = 1 + draws.below(3); edits > 0 && !bytes.empty(); --edits) {
    const Index at = draws.below(length(bytes));
    const Index kind = draws.below(4);
    if (kind == 0) bytes[at] = static_cast<char>(draws.below(256));
    if (kind == 1) bytes[at] = bytes[draws.below(length(bytes))];
    if (kind == 2) bytes.erase(at, 1 + draws.below(3));
    if (kind == 3) bytes.insert(at, bytes.substr(draws.below(length(bytes)), 4));
  }
  return bytes;
}

inline std::string fixture(const std::string& name) { return DEEPNET_FIXTURES "/" + name; }

}  // namespace deepnet::test
