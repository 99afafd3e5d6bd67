#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "engine/tensor.hpp"

namespace deepnet::tools {

using Path = std::filesystem::path;

/// An open file. Every failure is an Error that names the file and the system's reason.
class File {
 public:
  enum class Mode { read, create, append };
  File(Path path, Mode mode);
  static File standard_input();
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const Path& path() const { return path_; }
  Index size() const;
  /// Reads what is there now, up to `most` bytes; 0 at the end.
  Index read_some(char* to, Index most);
  /// Reads on to the end, or until it has `most` bytes.
  std::string read_up_to(Index most);
  /// Reads exactly `count` bytes. Threads may call it together.
  void read_at(Index offset, void* to, Index count) const;
  void write(std::string_view bytes);
  /// Returns when what was written is on the disk.
  void sync();
  /// Takes a lock that ends with the process, however it ends. False if another holds it.
  /// NFS locks only a file that is open for writing.
  bool try_lock();

 private:
  File(Path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  [[noreturn]] void failed(const char* action) const;

  Path path_;
  int descriptor_;
};

/// Replaces a file all at once: whatever happens before commit() returns, the old content stays whole.
class AtomicFile {
 public:
  explicit AtomicFile(const Path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  Path path_;
  bool in_place_;  // a device or a pipe, which cannot be renamed over
  File file_;
  std::string pending_;
};

/// Writes a whole file through AtomicFile.
void write_file(const Path& path, std::string_view content);

void make_folder(const Path& folder);

/// Keeps other processes out of a folder, until it is destroyed or this one ends.
class FolderLock {
 public:
  /// Locks at once if the folder has been locked before, and changes nothing on disk.
  explicit FolderLock(const Path& folder);
  /// Locks it in any case, making the folder and its lock file if need be.
  void take();

  static constexpr const char* kFileName = ".lock";

 private:
  Path folder_;
  std::optional<File> file_;
};

}  // namespace deepnet::tools
