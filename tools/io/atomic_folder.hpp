#pragma once

#include <functional>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// Replaces the files of a folder that belong together, all at once. Its other files stay.
class AtomicFolder {
 public:
  /// Without the file called `key`, no reader takes the folder for a whole one.
  AtomicFolder(const Path& folder, std::string key);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  /// Where to write the file `name` for now.
  Path staged(const Path& name) const { return staging_ / name; }
  /// Also removes the earlier files for which `is_outdated` holds.
  void commit(const std::function<bool(const Path&)>& is_outdated);

 private:
  bool swap_whole(const std::vector<Path>& others) const;
  void move_each(const std::vector<Path>& outdated) const;

  Path folder_, staging_;
  std::string key_;
};

}  // namespace deepnet::tools
