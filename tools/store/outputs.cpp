#include "tools/store/outputs.hpp"

#include <unistd.h>

#include <cerrno>
#include <map>

#include "tools/io/text.hpp"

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
  constexpr std::array kKinds{FileKind::run_config,  FileKind::metrics,       FileKind::layer_log,
                              FileKind::summary,     FileKind::events,        FileKind::sweep_config,
                              FileKind::sweep_table, FileKind::sweep_results, FileKind::snapshot_list,
                              FileKind::watch_record};
  return std::ranges::count(kKinds, kind) > 0;
}

bool holds(const Path& path, std::string_view content) {
  return !content.empty() && std::filesystem::is_regular_file(path) &&
         File(path, File::Mode::read).read_up_to(length(content) + 1) == content;
}

/// A name such as report.png asks for a format, and should not get another.
void require_fitting_name(const Path& output, FileKind kind) {
  constexpr std::array kFormats{".ckpt", ".csv",         ".docx", ".eps", ".gguf", ".gz",   ".h5",
                                ".html", ".ipynb",       ".jpeg", ".jpg", ".json", ".md",   ".npy",
                                ".npz",  ".onnx",        ".pdf",  ".pkl", ".png",  ".pptx", ".pt",
                                ".pth",  ".safetensors", ".svg",  ".tex", ".xlsx", ".zip"};
  const std::map<FileKind, const char*> extensions{{FileKind::exported_weights, ".safetensors"},
                                                   {FileKind::gradients, ".safetensors"},
                                                   {FileKind::logits, ".safetensors"},
                                                   {FileKind::page, ".html"},
                                                   {FileKind::laws, ".json"}};
  const std::string given = lower_case(output.extension().string());
  if (!extensions.contains(kind) || std::ranges::count(kFormats, given) == 0) return;
  require<UsageError>(given == extensions.at(kind),
                      "deepnet cannot write {} in the format that its name says; end it in {}{}",
                      output.string(), extensions.at(kind),
                      kind == FileKind::page ? ", or for a figure in .svg or .pdf" : "");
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
  if (overwrite_ == Overwrite::no) return "replace a file, and overwrite is false";
  if (there == kind || overwrite_ == Overwrite::yes) return "";
  return overwrite_ == Overwrite::unset
             ? "destroy a file of another kind; choose another name, or add --overwrite"
             : "destroy a file that deepnet did not write there; move it, or choose another folder";
}

void Outputs::writes(const Path& output, FileKind kind, std::string_view content) {
  if (output.empty()) return;
  const std::string reason = objection(output, kind, content);
  require<UsageError>(reason.empty(), "writing {} would {}", output.string(), reason);
  require_fitting_name(output, kind);
  if (overwrite_ != Overwrite::never) require_writable(output);  // a run makes its folder
  outputs_.push_back(output);
}

}  // namespace deepnet::tools
