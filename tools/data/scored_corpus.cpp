#include "tools/data/scored_corpus.hpp"

#include "tools/data/parallel_text.hpp"
#include "tools/io/console.hpp"

namespace deepnet::tools {
namespace {

/// A decoder alone reads ids as they are, whatever it was trained on.
bool has_pairs(const CorpusConfig& config, const Flags& flags, const TextModel& model) {
  if (!config.targets.empty()) return true;
  return model.translates() && (model.config().encoder_layers > 0 || !flags.document(config.file));
}

}  // namespace

Settings CorpusConfig::settings(const char* name) {
  const Settings of_text = table.settings();
  Settings all{
      {name, &file,
       "Texts, one on each line or in JSON Lines, as words or lists of ids; or for a translation model, a "
       "table of pairs or the sources"},
      {"targets", &targets, "The translations of those sources, line for line"},
      {"to", free_text(language), "The target language of a multilingual model"},
      {"max-positions", &max_positions,
       "The most tokens in a window of a long text; by default the model's own, up to 4096"},
      {"stride", &stride, "Start a window every so many tokens, so that the others of it are context"},
      {"mask-every", &mask_every, "For BERT: mask every so-many-th token at a time; 7 by default"}};
  for (const char* shared : {"columns", "separator", "unquote"}) all.push_back(find_setting(of_text, shared));
  return group(kGroup, all);
}

ScoredCorpus::ScoredCorpus(const CorpusConfig& config, const Flags& flags, const TextModel& model)
    : config_(config),
      flags_(flags),
      model_(model),
      has_pairs_(has_pairs(config, flags, model)),
      window_(config.max_positions.value_or(std::min<Index>(model.context(), 4096))) {
  require_within(
      "max-positions", window_, 3,
      model.config().positions == Positions::learned ? model.config().learned_positions : kMaxPositions);
  require_within("stride", config.stride.value_or(1), 1, window_ - 1);
  require_within("mask-every", config.mask_every.value_or(1), 1);
  if (model.predicts_masked()) {
    masking_.emplace(*model.origin(), model.config().vocab_size);
    flags.refuse({"stride"}, "this model sees both ways, so its windows lie side by side");
  } else {
    flags.refuse({"mask-every"}, "this model predicts no masked tokens");
  }
  if (!has_pairs_) {
    flags.refuse({"to", "separator", "unquote"}, "it is for pairs");
    return;
  }
  require<UsageError>(model.translates() || model.vocabulary == nullptr,
                      "a language model predicts its input, so it takes no targets");
  flags.refuse({"stride", "max-positions"}, "a pair is read whole");
  window_ = model.run != nullptr ? model.run->data.max_positions : model.context();
  if (model.vocabulary != nullptr) tag_ = model.vocabulary->chosen_tag(config.language);
}

CorpusCounts ScoredCorpus::read(Index batch_tokens, Callback<const Batch&> take) {
  batch_tokens_ = batch_tokens;
  take_ = take;
  has_pairs_ ? read_translations() : read_texts();
  if (long_pairs_ > 0) warn(fmt::format("{} pairs of over {} tokens are left out", long_pairs_, window_));
  if (unknown_ > 0)
    warn(fmt::format("{} tokens to predict are not in the vocabulary, which flatters the loss", unknown_));
  require(counts_.windows > 0, "{} has no token to predict", config_.file);
  take(batch_);
  return counts_;
}

Texts ScoredCorpus::texts_of(const std::string& word) const {
  const Index ids = model_.config().vocab_size;
  if (const std::optional<std::string> given = flags_.document(word))
    return texts_in_list(parse_json(*given, word), ids);
  return texts_in_lines(LineReader(Path(word)), config_.table.columns, ids);
}

void ScoredCorpus::read_texts() {
  const Texts texts = texts_of(config_.file);
  for (std::vector<Text> chunk; !(chunk = next_chunk(texts)).empty();) {
    for (const Tokens& text : encode_texts(chunk, model_.vocabulary)) add_text(text);
  }
}

void ScoredCorpus::add_text(const Tokens& text) {
  require<UsageError>(text.verbatim || !model_.translates(),
                      "this model translates, so its loss needs targets too");
  if (text.ids.empty()) return;
  const Index before = counts_.windows;
  const auto take = [&](std::span<const Token> source, std::span<const Token> target) {
    add(source, target, text.verbatim && !masking_);
  };
  if (masking_) {
    const Sentences windows = masking_->windows(text.ids, window_);
    for (Index i = 0; i < windows.size(); ++i)
      masking_->take_each_masked(windows[i], config_.mask_every.value_or(Masking::kUsualEvery), take);
  } else if (text.verbatim) {
    take_sliding_windows(text.ids, window_, config_.stride.value_or(window_ - 1), true, take);
  } else {
    std::vector<Token> ended = text.ids;
    ended.push_back(kEos);
    unknown_ += std::ranges::count(ended, kUnk);
    if (config_.stride) {
      take_sliding_windows(ended, window_, *config_.stride, false, take);
    } else {
      for (const std::span<const Token> window : even_windows(ended, window_))
        take({}, window);  // as in training
    }
  }
  if (counts_.windows == before) return;
  ++counts_.texts;
  if (!text.bytes) counts_.bytes.reset();
  if (text.bytes && counts_.bytes) *counts_.bytes += *text.bytes - (masking_ ? 0 : text.first_token_bytes);
}

void ScoredCorpus::read_translations() {
  if (!flags_.document(config_.file)) {
    const PairFiles files = config_.targets.empty() ? PairFiles{"", "", config_.file, ""}
                                                    : PairFiles{config_.file, config_.targets, "", ""};
    return read_pairs(files, config_.table, [&](std::string_view source, std::string_view target) {
      add_translation(std::string(source), std::string(target));
    });
  }
  require<UsageError>(!config_.targets.empty(), "this model translates, so its loss needs targets too");
  const Texts sources = texts_of(config_.file);
  const Texts targets = texts_of(config_.targets);
  Text target;
  bool aligned = true;
  for (Text source; aligned && sources(source);) {
    aligned = targets(target);
    if (aligned) add_translation(source, target);
  }
  require<UsageError>(aligned && !targets(target), "there must be one target for each source");
}

void ScoredCorpus::add_translation(const Text& source, const Text& target) {
  std::vector<Tokens> both = encode_texts({source, target}, model_.vocabulary);
  Tokens& from = both[0];
  const Tokens& to = both[1];
  if (from.ids.empty() || to.ids.empty()) return;
  if (!from.verbatim) from.ids.insert(from.ids.begin(), tag_.begin(), tag_.end());
  for (Tokens& side : both) {
    if (!side.verbatim) side.ids.push_back(kEos);
  }
  if (std::max(length(from.ids), length(to.ids)) > window_) {
    ++long_pairs_;
    return;
  }
  require(model_.config().decoder_layers > 0 || from.ids.size() == to.ids.size(),
          "this model predicts one token for each of a source's, but pair {} has {} and {}",
          counts_.texts + 1, from.ids.size(), to.ids.size());
  add(from.ids, to.ids, false);
  ++counts_.texts;
  unknown_ += std::ranges::count(to.ids, kUnk);
  if (!to.bytes) counts_.bytes.reset();
  if (to.bytes && counts_.bytes) *counts_.bytes += *to.bytes;
}

void ScoredCorpus::add(std::span<const Token> source, std::span<const Token> target, bool verbatim) {
  const Index tokens = length(target) + (model_.config().decoder_layers > 0 ? length(source) : 0);
  // A pair's loops must not depend on its neighbours.
  const auto loops = [&](std::span<const Token> of) { return model_.transformer.loops_for(length(of)); };
  if (batch_.size() > 0 && (tokens_ + tokens > batch_tokens_ || batch_.verbatim != verbatim ||
                            loops(source) != loops(batch_.source[0]))) {
    take_.value()(batch_);
    batch_.clear();
    tokens_ = 0;
  }
  batch_.verbatim = verbatim;
  batch_.add(source, target);
  tokens_ += tokens;
  ++counts_.windows;
}

}  // namespace deepnet::tools
