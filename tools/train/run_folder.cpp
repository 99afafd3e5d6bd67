#include "tools/train/run_folder.hpp"

#include "tools/io/run_logs.hpp"
#include "tools/io/tensorboard.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

constexpr std::array kLogs{"metrics.jsonl", "layers.csv", "sublayers.csv", "tensors.csv"};
constexpr std::array kOtherFiles{"last.safetensors", "best.safetensors",     "average.safetensors",
                                 "summary.json",     EventWriter::kFileName, "config.toml"};

const Path& made(const Path& folder) {
  make_folder(folder);
  return folder;
}

}  // namespace

RunFolder::RunFolder(Path path) : path_(std::move(path)), lock_(made(path_), File::Mode::read) {
  require(lock_.try_lock(), "another trainer is at work in {}", path_.string());
}

bool RunFolder::holds_run(const Path& path) {
  const auto present = [&](const char* name) { return std::filesystem::exists(path / name); };
  return std::ranges::any_of(kLogs, present) || std::ranges::any_of(kOtherFiles, present);
}

Path RunFolder::unused(const std::string& name) {
  Path path = Path("runs") / name;
  for (Index number = 2; std::filesystem::exists(path); ++number)
    path = Path("runs") / fmt::format("{}-{}", name, number);
  return path;
}

std::vector<Index> RunFolder::kept_steps() const {
  std::vector<Index> steps;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    const std::string stem = entry.path().stem().string();
    const std::optional<Index> step = parse_integer(stem.substr(stem.find('-') + 1));
    if (step && entry.path() == kept_weights(*step)) steps.push_back(*step);
  }
  std::sort(steps.begin(), steps.end());
  return steps;
}

void RunFolder::clear() const {
  for (const Index step : kept_steps()) std::filesystem::remove(kept_weights(step));
  for (const char* name : kOtherFiles) std::filesystem::remove(path_ / name);
  for (const char* name : kLogs) std::filesystem::remove(path_ / name);
}

void RunFolder::rewind(Index step) const {
  for (const char* name : kLogs) truncate_log(path_ / name, step);
  for (const Index kept : kept_steps()) {
    if (kept > step) std::filesystem::remove(kept_weights(kept));
  }
  std::filesystem::remove(path_ / "summary.json");
  std::filesystem::remove(path_ / "average.safetensors");
}

}  // namespace deepnet::tools
