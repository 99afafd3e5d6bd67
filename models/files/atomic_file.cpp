#include "models/files/atomic_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <random>

namespace deepnet {
namespace {

constexpr std::string_view kTemporaryStart = ".deepnet-";
constexpr std::string_view kTemporaryEnd = ".partial";
constexpr std::size_t kTemporaryDigits = 16;

bool is_special(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored);
}

/// Through a link, so that the link stays one.
Path real_target(const Path& path) {
  std::error_code unreadable;
  const bool link =
      std::filesystem::is_symlink(path, unreadable) && std::filesystem::is_regular_file(path, unreadable);
  return link ? std::filesystem::canonical(path) : path;
}

bool is_temporary(const std::string& name) {
  const std::size_t digits_end = kTemporaryStart.size() + kTemporaryDigits;
  return name.starts_with(kTemporaryStart) &&
         name.find_first_not_of("0123456789abcdef", kTemporaryStart.size()) == digits_end &&
         name.substr(digits_end) == kTemporaryEnd;
}

}  // namespace

std::optional<Permissions> permissions_of(const Path& path) {
  std::error_code missing;
  const std::filesystem::file_status status = std::filesystem::status(path, missing);
  return missing ? std::nullopt : std::optional(status.permissions());
}

Path temporary_in(const Path& folder) {
  std::random_device random;
  return folder / fmt::format("{}{:08x}{:08x}{}", kTemporaryStart, random(), random(), kTemporaryEnd);
}

void remove_abandoned_temporaries(const Path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::error_code gone;
    if (!is_temporary(entry.path().filename()) || !entry.is_regular_file(gone)) continue;
    try {
      File file(entry.path(), File::Mode::read);
      if (file.try_lock() == File::Lock::taken) std::filesystem::remove(entry.path(), gone);
    } catch (const Error&) {
      continue;  // its writer has just finished, or it is another user's
    }
  }
}

AtomicFile::AtomicFile(const Path& path, std::optional<Permissions> permissions) : path_(real_target(path)) {
  if (is_special(path_)) {
    file_.emplace(path_, File::Mode::create);
    return;
  }
  struct stat old {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (replaces) permissions = permissions_of(path_);
  while (!file_) {
    temporary_ = temporary_in(path_.parent_path());
    std::optional<File> file = File::create_new(temporary_, path, Permissions{permissions ? 0600U : 0666U});
    // The lock shows that its writer lives. Before that, another process may take it for abandoned.
    if (file && file->try_lock() != File::Lock::held_by_another && std::filesystem::exists(temporary_))
      file_.emplace(std::move(*file));
  }
  // Not every user may set a group, and not every file system has permissions.
  if (replaces) std::ignore = fchown(file_->descriptor(), static_cast<uid_t>(-1), old.st_gid);
  if (permissions) fchmod(file_->descriptor(), static_cast<mode_t>(*permissions));
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
}

void AtomicFile::write(std::string_view bytes) {
  constexpr std::size_t kBuffer = 1 << 20;
  if (pending_.size() + bytes.size() > kBuffer) {
    file_->write(pending_);
    pending_.clear();
  }
  if (bytes.size() > kBuffer) {
    file_->write(bytes);
  } else {
    pending_ += bytes;
  }
}

void AtomicFile::commit() {
  file_->write(pending_);
  pending_.clear();
  if (temporary_.empty()) return;
  file_->sync();
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  require(!error, "cannot write {}: {}", path_.string(), error.message());
  temporary_.clear();
  File(std::filesystem::absolute(path_).parent_path(), File::Mode::read).sync();  // makes the rename last
}

}  // namespace deepnet
