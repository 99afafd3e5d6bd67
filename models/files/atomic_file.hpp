#pragma once

#include "models/files/file.hpp"

namespace deepnet {

using Permissions = std::filesystem::perms;

/// Nothing if there is no such file.
std::optional<Permissions> permissions_of(const Path& path);

/// A name in `folder` for work in progress, which no other writer will choose.
Path temporary_in(const Path& folder);
/// Removes the temporary files in `folder` whose writers were killed.
void remove_abandoned_temporaries(const Path& folder);

/// Replaces a file all at once. Whatever happens before commit() returns, the old content stays whole, and of
/// several writers at once, one's file stands.
class AtomicFile {
 public:
  /// The file keeps its permissions. A new one gets `permissions`, or else the usual ones.
  explicit AtomicFile(const Path& path, std::optional<Permissions> permissions = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  Path path_;
  Path temporary_;  // empty for a device or a pipe, which cannot be renamed over, and after commit()
  std::optional<File> file_;
  std::string pending_;
};

}  // namespace deepnet
