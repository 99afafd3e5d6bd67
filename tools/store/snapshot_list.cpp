#include "tools/store/snapshot_list.hpp"

#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"
#include "tools/store/file_kind.hpp"
#include "tools/store/migrate.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kListVersion = 1;
constexpr const char* kExtension = ".safetensors";

/// A snapshot's size, and the checksum that ends it.
std::optional<std::pair<Index, std::uint32_t>> identity_of(const Path& path) {
  if (!std::filesystem::is_regular_file(path)) return std::nullopt;
  const File file(path, File::Mode::read);
  std::uint32_t checksum = 0;
  if (file.size() < Index{sizeof checksum}) return std::nullopt;
  file.read_at(file.size() - Index{sizeof checksum}, &checksum, sizeof checksum);
  return std::pair(file.size(), checksum);
}

}  // namespace

std::optional<Index> kept_step(std::string_view name) {
  constexpr std::string_view kStart = "update-";
  return name.starts_with(kStart) ? parse_integer(name.substr(kStart.size())) : std::nullopt;
}

bool is_named_as_snapshot(const Path& path) {
  const std::string name = path.stem();
  return path.extension() == kExtension &&
         (name == "last" || name == "best" || name == "average" || name == "diverged" || kept_step(name));
}

SnapshotList::SnapshotList(Path folder) : folder_(std::move(folder)) {
  const Path list = folder_ / kFileName;
  if (!std::filesystem::is_directory(folder_)) return;
  if (kind_of(list) != FileKind::snapshot_list) {
    entries_ = unlisted_snapshots(folder_);
    for (Entry& entry : entries_)
      std::tie(entry.bytes, entry.checksum) = identity_of(folder_ / entry.file).value();
    return;
  }
  const Json json = read_json(list);
  reading_fields(list.string(), [&] {
    require_version(json.at("format_version"), kListVersion, list.string());
    for (const Json& row : json.at("snapshots")) {
      Entry entry{row.at("name"), row.at("step"),  std::nullopt,
                  row.at("file"), row.at("bytes"), row.at("checksum")};
      if (const double merit = number_at(row, "merit"); !std::isnan(merit)) entry.merit = merit;
      require(Path(entry.file).filename() == entry.file && entry.file.ends_with(kExtension),
              "{} is damaged: {:.100} is no snapshot in its folder", list.string(), to_text(entry.file));
      if (identity_of(folder_ / entry.file) != std::pair(entry.bytes, entry.checksum)) continue;
      std::erase_if(entries_, [&](const Entry& earlier) { return earlier.name == entry.name; });
      entries_.push_back(std::move(entry));
    }
  });
}

const SnapshotList::Entry* SnapshotList::find(const std::string& name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? &*found : nullptr;
}

Path SnapshotList::path_of(const std::string& name) const {
  const Entry* own = find(name);
  return folder_ / (own != nullptr ? own->file : name + kExtension);
}

SnapshotKind SnapshotList::preferred() const {
  const Entry* last = find("last");
  const Entry* best = find("best");
  if (best == nullptr || last == nullptr) return SnapshotKind::last;
  return best->step > last->step || (last->merit && best->merit > last->merit) ? SnapshotKind::best
                                                                               : SnapshotKind::last;
}

Path SnapshotList::place_for(const std::string& name) const {
  Path path = path_of(name);
  if (find(name) != nullptr || name == "last")
    return path;  // a run has gone on from the last one, whoever put it there
  for (Index number = 1; std::filesystem::exists(std::filesystem::symlink_status(path)); ++number)
    path = folder_ /
           fmt::format("{}.recorded{}{}", name, number == 1 ? "" : fmt::format("-{}", number), kExtension);
  return path;
}

void SnapshotList::save(Entry entry, const ModelFile& content) {
  const Path path = place_for(entry.name);
  AtomicFile file(path, permissions_of(path_of("last")));
  entry.file = path.filename();
  entry.checksum = content.write_to([&](std::string_view bytes) {
    file.write(bytes);
    entry.bytes += length(bytes);
  });
  entries_.push_back(entry);
  write();  // with both the old file and the new
  file.commit();
  std::erase_if(entries_, [&](const Entry& other) { return other.name == entry.name; });
  entries_.push_back(std::move(entry));
  write();
}

void SnapshotList::set_merit(const std::string& name, double merit) {
  for (Entry& entry : entries_) {
    if (entry.name == name) entry.merit = merit;
  }
  write();
}

void SnapshotList::remove(const std::string& name) {
  if (find(name) == nullptr) return;
  std::filesystem::remove(path_of(name));
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
  write();
}

void SnapshotList::write() const {
  Json rows = Json::array();
  for (const Entry& entry : entries_) {
    rows.push_back({{"name", entry.name},
                    {"step", entry.step},
                    {"merit", or_null(entry.merit)},
                    {"file", entry.file},
                    {"bytes", entry.bytes},
                    {"checksum", entry.checksum}});
  }
  write_file(
      folder_ / kFileName,
      to_text({{"kind", "snapshots"}, {"format_version", kListVersion}, {"snapshots", rows}}, 1) + "\n");
}

}  // namespace deepnet::tools
