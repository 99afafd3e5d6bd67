#include "tools/data/parallel_text.hpp"

#include "tools/data/json_lines.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using Words = std::vector<std::string>;

std::vector<PairFiles> pair_up(const Words& sources, const Words& targets, const Words& tsvs,
                               const Words& texts) {
  std::vector<PairFiles> files;
  files.reserve(sources.size() + tsvs.size() + texts.size());
  for (std::size_t i = 0; i < sources.size(); ++i) files.push_back({sources[i], targets[i], "", ""});
  for (const std::string& tsv : tsvs) files.push_back({"", "", tsv, ""});
  for (const std::string& text : texts) files.push_back({"", "", "", text});
  return files;
}

/// The lines of plain text, or the texts of JSON Lines.
class TextReader {
 public:
  TextReader(const Path& path, const TextConfig& config) : lines_(path), decided_(!config.rules.json_lines) {
    if (config.is_language_model() && !config.columns.empty()) named_ = {config.columns};
  }

  bool next(std::string_view& text) {
    if (!lines_.next(text)) return false;
    if (!decided_ && !is_blank(text)) {
      decided_ = true;
      if (JsonLines::starts_with(text, lines_.name())) json_.emplace(text, lines_.place(), named_, 1);
      require(json_ || named_.empty(), "columns names a field, but {} is not JSON Lines", lines_.name());
    }
    if (json_) text = field_ = json_->texts_in(text, lines_.place()).front();
    return true;
  }
  Index count() const { return lines_.count(); }

 private:
  LineReader lines_;
  bool decided_;
  Words named_;
  std::optional<JsonLines> json_;
  std::string field_;
};

}  // namespace

std::vector<PairFiles> training_files(const TextConfig& config) {
  return pair_up(config.train_src, config.train_tgt, config.train_tsv, config.train_text);
}

std::vector<PairFiles> validation_files(const TextConfig& config) {
  return pair_up(config.valid_src, config.valid_tgt, config.valid_tsv, config.valid_text);
}

void read_pairs(const PairFiles& files, const TextConfig& config, const PairVisitor& visit) {
  std::string_view line;
  if (!files.text.empty()) {
    for (TextReader reader(files.text, config); reader.next(line);) visit("", line);
    return;
  }
  if (!files.tsv.empty()) return read_pair_table(files.tsv, config, visit);
  TextReader sources(files.source, config);
  TextReader targets(files.target, config);
  bool aligned = true;
  for (std::string_view target; sources.next(line);) {
    if (targets.next(target)) {
      visit(line, target);
    } else {
      aligned = aligned && is_blank(line);  // blank lines at the end of one file misalign nothing
    }
  }
  while (targets.next(line)) aligned = aligned && is_blank(line);
  require(aligned, "{} has {} lines but {} has {}; they must align line for line", files.source,
          sources.count(), files.target, targets.count());
}

std::int32_t WordList::add(std::string_view word) {
  auto found = numbers_.find(word);
  if (found == numbers_.end()) {
    const std::string_view kept = storage_.emplace_back(word);
    if (const std::string usual = composed(word); usual != word) return numbers_[kept] = add(usual);
    found = numbers_.emplace(kept, static_cast<std::int32_t>(counts_.size())).first;
    counts_.emplace_back(kept, 0);
  }
  ++counts_[found->second].second;
  return found->second;
}

}  // namespace deepnet::tools
