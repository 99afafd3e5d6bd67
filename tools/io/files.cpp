#include "tools/io/files.hpp"

namespace deepnet::tools {

void write_file(const Path& path, std::string_view content, std::optional<Permissions> permissions) {
  AtomicFile file(path, permissions);
  file.write(content);
  file.commit();
}

void make_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, "cannot make the folder {}: {}", folder.string(), error.message());
}

NewFolder::NewFolder(const std::string& name) {
  const Path parent = "runs";
  for (Index number = 1;; ++number) {
    if (!std::filesystem::exists(parent)) made_parent_ = true;
    make_folder(parent);
    path_ = parent / (number == 1 ? name : fmt::format("{}-{}", name, number));
    std::error_code error;
    if (std::filesystem::create_directory(path_, error)) break;
    // Another process may have removed its empty parent just now.
    require(!error || error == std::errc::file_exists || !std::filesystem::exists(parent),
            "cannot make the folder {}: {}", path_.string(), error.message());
  }
  absolute_ = std::filesystem::absolute(path_);
}

NewFolder::~NewFolder() {
  std::error_code not_empty;
  if (std::filesystem::remove(absolute_, not_empty) && made_parent_)
    std::filesystem::remove(absolute_.parent_path(), not_empty);
}

}  // namespace deepnet::tools
