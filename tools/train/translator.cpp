#include "tools/train/translator.hpp"

#include "tools/data/corpus.hpp"
#include "tools/io/text.hpp"
#include "tools/train/resources.hpp"

namespace deepnet::tools {
namespace {

Weights<float> weights_that_fit(const Snapshot& snapshot, const Transformer& model) {
  plan_memory(model, {}, 1);
  return load_weights<float>(snapshot.file, model);
}

}  // namespace

Translator::Translator(const Snapshot& snapshot, const std::string& language)
    : snapshot_(snapshot), model_(snapshot.config.model), weights_(weights_that_fit(snapshot, model_)) {
  const std::vector<std::string>& known = snapshot.vocabulary.languages();
  require<UsageError>(!language.empty() || known.size() <= 1,
                      "this model translates into {}; choose one with --to", join(known, ", "));
  if (!language.empty() || !known.empty())
    tag_ = {snapshot.vocabulary.tag(language.empty() ? known.front() : language)};
}

std::vector<Translator::Result> Translator::translate(std::span<const std::string> lines,
                                                      const SearchOptions& options) const {
  const Vocabulary& vocabulary = snapshot_.vocabulary;
  const Index limit = snapshot_.config.max_positions;
  std::vector<Result> results(lines.size());
  std::vector<Index> searched;
  Sentences sources;
  for (Index i = 0; i < length(lines); ++i) {
    std::vector<Token> tokens = tag_;
    vocabulary.encode(squeeze_spaces(lines[i]).substr(0, limit * kMostBytesInToken), tokens);
    if (tokens.size() == tag_.size() && !is_language_model()) {
      results[i].outputs.emplace_back();
      continue;
    }
    results[i].cropped = length(tokens) >= limit;
    tokens.resize(std::min(length(tokens), limit - 1));
    results[i].unknown_tokens = std::count(tokens.begin(), tokens.end(), kUnk);
    if (!is_language_model()) tokens.push_back(kEos);
    sources.add(tokens);
    searched.push_back(i);
  }

  const std::vector<std::vector<Hypothesis>> found = search(model_, weights_, sources, options);
  for (Index s = 0; s < sources.size(); ++s) {
    for (Hypothesis hypothesis : found[s]) {
      if (is_language_model())
        hypothesis.tokens.insert(hypothesis.tokens.begin(), sources[s].begin(), sources[s].end());
      results[searched[s]].outputs.push_back({vocabulary.decode(hypothesis.tokens), hypothesis.score});
    }
  }
  return results;
}

}  // namespace deepnet::tools
