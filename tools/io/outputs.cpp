#include "tools/io/outputs.hpp"

#include <unistd.h>

#include <cerrno>

namespace deepnet::tools {
namespace {

bool is_same_file(const Path& a, const Path& b) {
  if (!std::filesystem::exists(a)) {
    return !std::filesystem::exists(b) && std::filesystem::weakly_canonical(std::filesystem::absolute(a)) ==
                                              std::filesystem::weakly_canonical(std::filesystem::absolute(b));
  }
  return std::filesystem::is_regular_file(a) && std::filesystem::is_regular_file(b) &&
         std::filesystem::equivalent(a, b);
}

bool is_among(const Path& path, const std::vector<Path>& others) {
  return std::ranges::any_of(others, [&](const Path& other) { return is_same_file(path, other); });
}

bool is_part_of_a_run(FileKind kind) {
  constexpr std::array kKinds{FileKind::run_config,  FileKind::metrics,      FileKind::layer_log,
                              FileKind::summary,     FileKind::events,       FileKind::sweep_config,
                              FileKind::sweep_table, FileKind::sweep_results};
  return std::ranges::count(kKinds, kind) > 0;
}

bool holds(const Path& path, std::string_view content) {
  return !content.empty() && std::filesystem::is_regular_file(path) &&
         File(path, File::Mode::read).read_up_to(length(content) + 1) == content;
}

void require_writable(const Path& output) {
  if (std::filesystem::exists(output) && !std::filesystem::is_regular_file(output)) return;
  const Path target = std::filesystem::weakly_canonical(std::filesystem::absolute(output));
  if (access((target.parent_path() / ".").c_str(), W_OK) == 0) return;
  const std::string reason = std::generic_category().message(errno);
  fail("cannot write {}: {}", output.string(), reason);
}

}  // namespace

void Outputs::reads(const Path& input) {
  if (!input.empty()) inputs_.push_back(input);
}

bool Outputs::is_input(const Path& path) const {
  if (!std::filesystem::is_regular_file(path)) return false;
  const Path folder = std::filesystem::canonical(path).parent_path();
  const auto is_its_folder = [&](const Path& input) {
    return std::filesystem::is_directory(input) && std::filesystem::equivalent(input, folder);
  };
  return is_among(path, inputs_) ||
         (std::ranges::any_of(inputs_, is_its_folder) && is_part_of_a_run(kind_of(path)));
}

std::string Outputs::objection(const Path& output, FileKind kind, std::string_view content) const {
  if (is_among(output, outputs_)) return "destroy another output of this command";
  if (std::filesystem::is_directory(output)) return "destroy a folder";
  const FileKind there = kind_of(output);
  if (there == FileKind::snapshot) return kind == FileKind::snapshot ? "" : "destroy a snapshot";
  if (there == FileKind::nothing || holds(output, content)) return "";
  if (is_input(output)) return "destroy an input";
  if (there == kind || overwrite_ == Overwrite::yes) return "";
  return overwrite_ == Overwrite::no
             ? "destroy a file of another kind; choose another name, or add --overwrite"
             : "destroy a file that deepnet did not write there; move it, or choose another folder";
}

void Outputs::writes(const Path& output, FileKind kind, std::string_view content) {
  if (output.empty()) return;
  const std::string reason = objection(output, kind, content);
  require<UsageError>(reason.empty(), "writing {} would {}", output.string(), reason);
  if (overwrite_ != Overwrite::never) require_writable(output);  // a run makes its folder
  outputs_.push_back(output);
}

}  // namespace deepnet::tools
