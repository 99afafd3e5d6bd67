#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "engine/tensor.hpp"

namespace deepnet {

using Path = std::filesystem::path;

/// An open file. Every failure is an Error that names the file and the system's reason.
class File {
 public:
  enum class Mode { read, create, append };
  File(Path path, Mode mode);
  static File standard_input();
  /// A file with no place on disk, to write and to read. Messages call it `name`.
  static File in_memory(Path name);
  /// A new file at `path`, which messages call `name`. Nothing if something is there already.
  static std::optional<File> create_new(const Path& path, Path name, std::filesystem::perms permissions);
  /// Another handle to the same file.
  File duplicate() const;
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  const Path& path() const { return path_; }
  int descriptor() const { return descriptor_; }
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
  enum class Lock { taken, held_by_another, unsupported };
  /// The lock ends with the process, however that ends. NFS locks only a file that is open for writing.
  Lock try_lock();

 private:
  File(Path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  [[noreturn]] void failed(const char* action) const;

  Path path_;
  int descriptor_;
};

}  // namespace deepnet
