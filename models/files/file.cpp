#include "models/files/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace deepnet {
namespace {

int open_flags(File::Mode mode) {
  if (mode == File::Mode::read) return O_RDONLY;
  return O_WRONLY | O_CREAT | (mode == File::Mode::append ? O_APPEND : O_TRUNC);
}

}  // namespace

File::File(Path path, Mode mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), open_flags(mode) | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) failed(mode == Mode::read ? "read" : "write");
}

File File::standard_input() { return {"standard input", dup(STDIN_FILENO)}; }

File File::in_memory(Path name) {
  File file(std::move(name), memfd_create("deepnet", MFD_CLOEXEC));
  if (file.descriptor_ < 0) file.failed("hold");
  return file;
}

std::optional<File> File::create_new(const Path& path, Path name, std::filesystem::perms permissions) {
  File file(std::move(name), -1);
  file.descriptor_ =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, static_cast<mode_t>(permissions));
  if (file.descriptor_ >= 0) return file;
  if (errno != EEXIST) file.failed("write");
  return std::nullopt;
}

File File::duplicate() const {
  File file(path_, fcntl(descriptor_, F_DUPFD_CLOEXEC, 0));
  if (file.descriptor_ < 0) failed("read");
  return file;
}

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

}  // namespace deepnet
