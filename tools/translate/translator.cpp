#include "tools/translate/translator.hpp"

#include "models/decoding/search_plan.hpp"
#include "tools/io/text.hpp"
#include "tools/translate/continuation.hpp"
#include "tools/translate/long_source.hpp"

namespace deepnet::tools {
namespace {

std::string tidied(const std::string& line) { return is_blank(line) ? "" : squeeze_spaces(line); }

}  // namespace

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
    : stored_(stored), tag_(stored.vocabulary.chosen_tag(language)), search_(stored.model, stored.weights) {
  require<UsageError>(stored.vocabulary.origin() == nullptr,
                      "this model came from transformers, so use generate");
}

std::vector<Translator::Result> Translator::translate(std::span<const std::string> lines,
                                                      const SearchOptions& options) {
  std::vector<Result> results;
  for (Index first = 0; first < length(lines); first += kChunkLines) {
    const auto chunk = lines.subspan(first, std::min(kChunkLines, length(lines) - first));
    SearchOptions of_chunk = options;

    of_chunk.on_progress = [&](double share) {
      const double done = static_cast<double>(first) + share * static_cast<double>(chunk.size());
      if (options.on_progress) options.on_progress(done / static_cast<double>(lines.size()));
    };
    std::ranges::move(
        is_language_model() ? continue_chunk(chunk, of_chunk) : translate_chunk(chunk, of_chunk),
        std::back_inserter(results));
  }
  return results;
}

Key Translator::key_for(const std::string& line, const SearchOptions& options) {
  if (options.temperature == 0) return options.key;
  const Key key = options.key.fold(composed(line));
  return key.fold(times_sampled_[key.bits()]++);
}

std::vector<Translator::Result> Translator::translate_chunk(std::span<const std::string> lines,
                                                            const SearchOptions& options) {
  const DataConfig& data = stored_.config.data;
  const Index around = length(tag_) + 1;  // and eos
  const Index most = data.max_positions - around;
  const PieceLengths lengths{
      std::clamp<Index>(data.text.usual_source.value_or(data.max_positions) - around, 1, most), most};
  const ModelConfig& model = stored_.model.config();
  const bool labels = model.decoder_layers == 0;
  // A game has no parts. And under a window, rotary positions look the same anywhere in a line.
  const bool reads_whole =
      data.toy.task == Task::cups || (labels && model.window > 0 && model.positions == Positions::rotary);
  const auto cut = [&](const std::string& line) {
    if (!labels && !reads_whole) return pieces_of(line, stored_.vocabulary, lengths);
    return even_pieces_of(line, stored_.vocabulary, reads_whole ? std::numeric_limits<Index>::max() : most);
  };
  const bool limits_whole = options.max_length_ratio == 0;  // as --max-output does

  std::vector<Result> results(lines.size());
  Sentences sources;
  std::vector<Request> requests;
  std::vector<Range> pieces_of_line;
  for (Index i = 0; i < length(lines); ++i) {
    const std::string line = tidied(lines[i]);
    const Key key = key_for(line, options);
    const Index first = sources.size();
    for (std::vector<Token>& piece : cut(line)) {
      results[i].unknown_tokens += std::ranges::count(piece, kUnk);
      piece.insert(piece.begin(), tag_.begin(), tag_.end());
      piece.push_back(kEos);

      requests.push_back(
          {key.fold(sources.size() - first), labels ? length(piece) : output_limit(options, length(piece))});
      sources.add(piece);
    }
    pieces_of_line.push_back({first, sources.size()});
  }

  const std::vector<std::vector<Hypothesis>> found = search_(sources, options, requests);
  for (Index i = 0; i < length(lines); ++i) {
    const Range pieces = pieces_of_line[i];
    if (pieces.size() == 0) results[i].outputs.emplace_back();
    // The k-th output is made of each piece's k-th.
    Index count = 0;
    for (Index p = pieces.first; p < pieces.last; ++p) count = std::max(count, length(found[p]));
    for (Index k = 0; k < count; ++k) {
      Joined whole;
      for (Index p = pieces.first; p < pieces.last; ++p)
        whole.add(found[p][std::min(k, length(found[p]) - 1)], options);
      if (limits_whole) whole.tokens.resize(std::min(length(whole.tokens), options.max_length_extra));
      results[i].outputs.push_back(
          {stored_.vocabulary.decode(whole.tokens),
           pieces.size() == 1 ? found[pieces.first][k].score : whole.score(options)});
    }
    std::ranges::stable_sort(results[i].outputs, std::greater(), &Translation::score);
  }
  return results;
}

std::vector<Translator::Result> Translator::continue_chunk(std::span<const std::string> lines,
                                                           const SearchOptions& options) {
  const Vocabulary& vocabulary = stored_.vocabulary;
  Sentences prompts;
  std::vector<Key> keys;
  for (const std::string& line : lines) {
    std::vector<Token> tokens;
    vocabulary.encode(tidied(line), tokens);
    prompts.add(tokens);
    keys.push_back(key_for(tidied(line), options));
  }
  const std::vector<std::vector<Joined>> found =
      continue_prompts(search_, prompts, keys, options, stored_.config.data.max_positions);
  std::vector<Result> results(lines.size());
  for (Index i = 0; i < length(lines); ++i) {
    results[i].unknown_tokens = std::ranges::count(prompts[i], kUnk);
    // The prompt is written as it was given, even if the vocabulary lacks some of its letters.
    const std::size_t known = vocabulary.decode(prompts[i]).size();
    for (const Joined& text : found[i]) {
      const std::string all = vocabulary.decode(text.tokens);
      results[i].outputs.push_back(
          {tidied(lines[i]) + all.substr(std::min(known, all.size())), text.score(options)});
    }
    std::ranges::stable_sort(results[i].outputs, std::greater(), &Translation::score);
  }
  return results;
}

}  // namespace deepnet::tools
