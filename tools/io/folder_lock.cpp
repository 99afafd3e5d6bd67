#include "tools/io/folder_lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "tools/io/console.hpp"

namespace deepnet::tools {
namespace {

// A lock lasts while any copy of its descriptor is open, and fork() copies them all.
std::mutex locks_mutex;
std::set<int> lock_descriptors;

void drop_locks_in_child() {
  const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  for (const int descriptor : lock_descriptors) dup3(nothing, descriptor, O_CLOEXEC);
  close(nothing);
  locks_mutex.unlock();
}

}  // namespace

FolderLock::FolderLock(const Path& folder) : folder_(folder) {
  if (std::filesystem::exists(folder / kFileName)) take();
}

FolderLock::~FolderLock() {
  if (!file_) return;
  const std::lock_guard guard(locks_mutex);
  lock_descriptors.erase(file_->descriptor());
  flock(file_->descriptor(), LOCK_UN);  // a child that has only just been forked still has its copy
}

void FolderLock::take() {
  if (file_) return;
  [[maybe_unused]] static const int watching =
      pthread_atfork([] { locks_mutex.lock(); }, [] { locks_mutex.unlock(); }, drop_locks_in_child);
  make_folder(folder_);
  const std::lock_guard guard(locks_mutex);
  File file(folder_ / kFileName, File::Mode::append);
  const File::Lock lock = file.try_lock();
  require(lock != File::Lock::held_by_another, "another trainer is at work in {}", folder_.string());
  lock_descriptors.insert(file_.emplace(std::move(file)).descriptor());
  if (lock == File::Lock::unsupported) {
    warn(fmt::format("the file system of {} has no locks, so see to it that only one trainer works there",
                     file_->path().string()));
  }
}

}  // namespace deepnet::tools
