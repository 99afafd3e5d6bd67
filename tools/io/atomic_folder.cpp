#include "tools/io/atomic_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "tools/io/folder_lock.hpp"

namespace deepnet::tools {
namespace {

std::vector<Path> names_in(const Path& folder) {
  std::vector<Path> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename());
  return names;
}

/// Whether a new folder can take its place. A shell or a trainer in the old one would lose its footing, and a
/// mount point cannot move.
bool can_be_swapped(const Path& folder) {
  struct stat own {};
  struct stat parent {};
  if (stat(folder.c_str(), &own) != 0) return true;
  stat(folder.parent_path().c_str(), &parent);
  return own.st_dev == parent.st_dev && access(folder.parent_path().c_str(), W_OK) == 0 &&
         !std::filesystem::equivalent(folder, ".") &&
         !std::filesystem::exists(folder / FolderLock::kFileName);
}

}  // namespace

AtomicFolder::AtomicFolder(const Path& folder, std::string key)
    : folder_(std::filesystem::weakly_canonical(std::filesystem::absolute(folder))), key_(std::move(key)) {
  if (!folder_.has_filename()) folder_ = folder_.parent_path();
  staging_ = temporary_in(can_be_swapped(folder_) ? folder_.parent_path() : folder_);
  make_folder(staging_);
  if (const auto permissions = permissions_of(folder_)) std::filesystem::permissions(staging_, *permissions);
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(staging_, ignored);
}

void AtomicFolder::commit(const std::function<bool(const Path&)>& is_outdated) {
  File parent(folder_.parent_path(), File::Mode::read);
  flock(parent.descriptor(), LOCK_EX);  // two writers take turns
  if (!std::filesystem::exists(folder_)) {
    std::filesystem::rename(staging_, folder_);
    return parent.sync();
  }
  std::vector<Path> outdated;
  std::vector<Path> others;
  for (const Path& name : names_in(folder_)) {
    if (!std::filesystem::exists(staged(name))) {
      (is_outdated(folder_ / name) ? outdated : others).push_back(name);
    } else if (const auto permissions = permissions_of(folder_ / name)) {
      std::filesystem::permissions(staged(name), *permissions);
    }
  }
  if (!swap_whole(others)) move_each(outdated);
  parent.sync();
}

/// False if that cannot be done, as on NFS or if there is a folder among the `others`.
bool AtomicFolder::swap_whole(const std::vector<Path>& others) const {
  if (staging_.parent_path() == folder_) return false;
  const std::vector<Path> earlier = names_in(folder_);
  const auto carry_over = [&](const Path& name) {
    return link((folder_ / name).c_str(), staged(name).c_str()) == 0;
  };
  if (!std::ranges::all_of(others, carry_over) ||
      renameat2(AT_FDCWD, staging_.c_str(), AT_FDCWD, folder_.c_str(), RENAME_EXCHANGE) != 0) {
    for (const Path& name : others) std::filesystem::remove(staged(name));
    return false;
  }
  for (const Path& name : names_in(staging_)) {  // what another program has put there meanwhile
    if (std::ranges::count(earlier, name) == 0) std::filesystem::rename(staged(name), folder_ / name);
  }
  return true;
}

/// The key goes first and comes last, so a kill between leaves a folder that nothing loads, and never a
/// mixture.
void AtomicFolder::move_each(const std::vector<Path>& outdated) const {
  std::filesystem::remove(folder_ / key_);
  for (const Path& name : outdated) std::filesystem::remove(folder_ / name);
  for (const Path& name : names_in(staging_)) {
    if (name != key_) std::filesystem::rename(staged(name), folder_ / name);
  }
  std::filesystem::rename(staged(key_), folder_ / key_);
  File(folder_, File::Mode::read).sync();
}

}  // namespace deepnet::tools
