#include "tools/evaluate/translator.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {

SearchOptions default_search(const RunConfig& config, const Vocabulary& vocabulary) {
  SearchOptions options{.banned = vocabulary.control_bytes(), .products = config.engine.products};
  if (config.data.text.is_language_model()) {
    options.max_length_ratio = 0;
    options.max_length_extra = config.data.max_positions;
  } else if (!config.data.text.used()) {
    options.max_length_ratio = 1;
    options.max_length_extra = 4;
  }
  return options;
}

Translator::Translator(const StoredModel& stored, const std::string& language)
    : stored_(stored), search_(stored.model, stored.weights) {
  const std::vector<std::string>& known = stored.vocabulary.languages();
  require<UsageError>(!language.empty() || known.size() <= 1,
                      "this model translates into {}; choose one with --to", join(known, ", "));
  if (!language.empty() || !known.empty())
    tag_ = {stored.vocabulary.tag(language.empty() ? known.front() : language)};
}

std::vector<Translator::Result> Translator::translate(std::span<const std::string> lines,
                                                      const SearchOptions& options,
                                                      Index lines_before) const {
  std::vector<Result> results;
  for (Index first = 0; first < length(lines); first += kChunkLines) {
    const auto chunk = lines.subspan(first, std::min(kChunkLines, length(lines) - first));
    SearchOptions of_chunk = options;
    of_chunk.key = options.key.fold(lines_before + first);
    of_chunk.on_progress = [&](double share) {
      const double done = static_cast<double>(first) + share * static_cast<double>(chunk.size());
      if (options.on_progress) options.on_progress(done / static_cast<double>(lines.size()));
    };
    std::ranges::move(translate_chunk(chunk, of_chunk), std::back_inserter(results));
  }
  return results;
}

std::vector<Translator::Result> Translator::translate_chunk(std::span<const std::string> lines,
                                                            const SearchOptions& options) const {
  const Vocabulary& vocabulary = stored_.vocabulary;
  const Index limit = stored_.config.data.max_positions;
  std::vector<Result> results(lines.size());
  std::vector<Index> searched;
  Sentences sources;
  for (Index i = 0; i < length(lines); ++i) {
    std::vector<Token> tokens = tag_;
    const std::string line = is_blank(lines[i]) ? "" : squeeze_spaces(lines[i]);
    const std::string_view start = first_bytes(line, limit * kMostBytesInToken);
    vocabulary.encode(start, tokens);
    if (tokens.size() == tag_.size() && !is_language_model()) {
      results[i].outputs.emplace_back();
      continue;
    }
    results[i].cropped = length(tokens) >= limit || start.size() < line.size();
    tokens.resize(std::min(length(tokens), limit - 1));
    results[i].unknown_tokens = std::count(tokens.begin(), tokens.end(), kUnk);
    if (!is_language_model()) tokens.push_back(kEos);
    sources.add(tokens);
    searched.push_back(i);
  }

  const std::vector<std::vector<Hypothesis>> found = search_(sources, options);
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
