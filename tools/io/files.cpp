#include "tools/io/files.hpp"

#include "tools/io/console.hpp"

namespace deepnet::tools {

void write_file(const Path& path, std::string_view content) {
  detail::AtomicFile file(path);
  file.write(content);
  file.commit();
}

void make_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, "cannot make the folder {}: {}", folder.string(), error.message());
}

FolderLock::FolderLock(const Path& folder) : folder_(folder) {
  if (std::filesystem::exists(folder / kFileName)) take();
}

void FolderLock::take() {
  if (file_) return;
  make_folder(folder_);
  const File::Lock lock = file_.emplace(folder_ / kFileName, File::Mode::append).try_lock();
  require(lock != File::Lock::held_by_another, "another trainer is at work in {}", folder_.string());
  if (lock == File::Lock::unsupported) {
    warn(fmt::format("the file system of {} has no locks, so see to it that only one trainer works there",
                     file_->path().string()));
  }
}

}  // namespace deepnet::tools
