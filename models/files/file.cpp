#include "models/files/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace deepnet::detail {
namespace {

int open_flags(File::Mode mode) {
  if (mode == File::Mode::read) return O_RDONLY;
  return O_WRONLY | O_CREAT | (mode == File::Mode::append ? O_APPEND : O_TRUNC);
}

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

}  // namespace

File::File(Path path, Mode mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), open_flags(mode) | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) failed(mode == Mode::read ? "read" : "write");
}

File File::standard_input() { return {"standard input", dup(STDIN_FILENO)}; }

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::failed(const char* action) const {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot {} {}: {}", action, path_.string(), reason);
}

Index File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) failed("read");
  return status.st_size;
}

Index File::read_some(char* to, Index most) {
  while (true) {
    const Index count = read(descriptor_, to, most);
    if (count >= 0) return count;
    if (errno != EINTR) failed("read");
  }
}

std::string File::read_up_to(Index most) {
  std::string content;
  std::string chunk(1 << 16, '\0');
  while (length(content) < most) {
    const Index count = read_some(chunk.data(), std::min(length(chunk), most - length(content)));
    if (count == 0) break;
    content.append(chunk, 0, count);
  }
  return content;
}

void File::read_at(Index offset, void* to, Index count) const {
  for (Index done = 0; done < count;) {
    const Index got = pread(descriptor_, static_cast<char*>(to) + done, count - done, offset + done);
    require(got != 0, "{} is cut short", path_.string());
    if (got < 0 && errno != EINTR) failed("read");
    done += std::max<Index>(got, 0);
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const Index count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) failed("write");
    bytes.remove_prefix(std::max<Index>(count, 0));
  }
}

void File::sync() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) failed("write");
}

File::Lock File::try_lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Lock::taken;
  if (errno == EWOULDBLOCK) return Lock::held_by_another;
  if (errno != ENOSYS && errno != EOPNOTSUPP && errno != ENOLCK) failed("lock");
  return Lock::unsupported;
}

AtomicFile::AtomicFile(const Path& path)
    : path_(real_target(path)),
      in_place_(is_special(path_)),
      file_(in_place_ ? path_ : Path(path_.string() + ".partial"), File::Mode::create) {}

AtomicFile::~AtomicFile() {
  std::error_code gone_after_commit;
  if (!in_place_) std::filesystem::remove(file_.path(), gone_after_commit);
}

void AtomicFile::write(std::string_view bytes) {
  constexpr std::size_t kBuffer = 1 << 20;
  if (pending_.size() + bytes.size() > kBuffer) {
    file_.write(pending_);
    pending_.clear();
  }
  if (bytes.size() > kBuffer) {
    file_.write(bytes);
  } else {
    pending_ += bytes;
  }
}

void AtomicFile::commit() {
  file_.write(pending_);
  pending_.clear();
  if (in_place_) return;
  file_.sync();
  std::error_code error;
  std::filesystem::rename(file_.path(), path_, error);
  require(!error, "cannot write {}: {}", path_.string(), error.message());
  File(std::filesystem::absolute(path_).parent_path(), File::Mode::read).sync();  // makes the rename last
}

}  // namespace deepnet::detail
