#pragma once

#include "tools/config/flags.hpp"
#include "tools/data/text_model.hpp"
#include "tools/data/windows.hpp"

namespace deepnet::tools {

/// The flags that name a corpus to score, and say how it is read.
struct CorpusConfig {
  static constexpr const char* kGroup = "Corpus";

  std::string file, targets, language;
  TextConfig table;  ///< for its columns, separator and unquote
  std::optional<Index> max_positions, stride, mask_every;

  /// The first is that of the `file`, under this name.
  Settings settings(const char* name);
};

struct CorpusCounts {
  Index texts = 0, windows = 0;
  std::optional<Index> bytes = 0;  ///< of what is predicted; not known for ids
};

/// Reads a corpus of any size once, and hands it on in batches.
class ScoredCorpus {
 public:
  /// Refuses the flags that do not suit the model. All three must outlast this.
  ScoredCorpus(const CorpusConfig& config, const Flags& flags, const TextModel& model);

  /// The most tokens in a sentence.
  Index window() const { return window_; }
  /// A batch has up to `batch_tokens`, unless one window has more. It warns of what it left out.
  CorpusCounts read(Index batch_tokens, Callback<const Batch&> take);

 private:
  Texts texts_of(const std::string& word) const;
  void read_texts();
  void read_translations();
  void add_text(const Tokens& text);
  void add_translation(const Text& source, const Text& target);
  void add(std::span<const Token> source, std::span<const Token> target, bool verbatim);

  const CorpusConfig& config_;
  const Flags& flags_;
  const TextModel& model_;
  bool has_pairs_;
  Index window_;
  std::optional<Masking> masking_;
  std::vector<Token> tag_;

  Index batch_tokens_ = 0;
  std::optional<Callback<const Batch&>> take_;
  Batch batch_;
  Index tokens_ = 0;  // in batch_
  CorpusCounts counts_;
  Index long_pairs_ = 0, unknown_ = 0;
};

}  // namespace deepnet::tools
