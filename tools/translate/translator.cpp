#include "tools/translate/translator.hpp"

#include <cmath>

#include "models/decoding/search_plan.hpp"
#include "tools/io/text.hpp"
#include "tools/translate/long_source.hpp"

namespace deepnet::tools {
namespace {

/// An output that is put together from several searches.
struct Joined {
  std::vector<Token> tokens;

  double log_probability = 0;
  Index scored = 0;
  bool ended = false;

  /// `limit` is the most tokens that the hypothesis could have had.
  void add(const Hypothesis& more, Index limit, const SearchOptions& options) {
    ended = length(more.tokens) < limit;
    const Index count = length(more.tokens) + (ended ? 1 : 0);
    tokens.insert(tokens.end(), more.tokens.begin(), more.tokens.end());
    log_probability += more.score * std::pow(count, options.length_penalty);
    scored += count;
  }
  double score(const SearchOptions& options) const {
    return log_probability / std::pow(scored, options.length_penalty);
  }
};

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
    : stored_(stored), search_(stored.model, stored.weights) {
  const std::vector<std::string>& known = stored.vocabulary.languages();
  require<UsageError>(!language.empty() || known.size() <= 1,
                      "this model translates into {}; choose one with --to", join(known, ", "));
  if (!language.empty() || !known.empty())
    tag_ = stored.vocabulary.tag(language.empty() ? known.front() : language);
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
        whole.add(found[p][std::min(k, length(found[p]) - 1)], requests[p].longest_output, options);
      if (limits_whole) whole.tokens.resize(std::min(length(whole.tokens), options.max_length_extra));
      results[i].outputs.push_back(
          {stored_.vocabulary.decode(whole.tokens),
           pieces.size() == 1 ? found[pieces.first][k].score : whole.score(options)});
    }
    std::ranges::stable_sort(results[i].outputs, std::greater(), &Translation::score);
  }
  return results;
}

/// The model knows only as many positions as it was trained on. So when they are full, it goes on from the
/// last three quarters of them.
std::vector<Translator::Result> Translator::continue_chunk(std::span<const std::string> lines,
                                                           const SearchOptions& options) {
  const Index window = stored_.config.data.max_positions;
  struct Draft {
    Index line = 0;
    Key key;
    Index prompt = 0;  // its tokens, which start the text
    Joined text;
  };
  std::vector<Result> results(lines.size());
  std::vector<Draft> going;
  for (Index i = 0; i < length(lines); ++i) {
    Draft& draft = going.emplace_back(Draft{i, key_for(tidied(lines[i]), options), 0, {}});
    stored_.vocabulary.encode(tidied(lines[i]), draft.text.tokens);
    draft.prompt = length(draft.text.tokens);
    results[i].unknown_tokens = std::ranges::count(draft.text.tokens, kUnk);
  }
  const auto tokens_left = [&](const Draft& draft) {
    return draft.prompt + output_limit(options, draft.prompt) - length(draft.text.tokens);
  };
  const auto finish = [&](const Draft& draft) {
    // The prompt is written as it was given, even if the vocabulary lacks some of its letters.
    const std::span<const Token> tokens = draft.text.tokens;
    const std::string all = stored_.vocabulary.decode(tokens);
    const std::size_t known =
        std::min(all.size(), stored_.vocabulary.decode(tokens.first(draft.prompt)).size());
    results[draft.line].outputs.push_back(
        {tidied(lines[draft.line]) + all.substr(known), draft.text.score(options)});
  };

  for (Index round = 0; !going.empty(); ++round) {
    Sentences contexts;
    std::vector<Request> requests;
    for (const Draft& draft : going) {
      const std::span<const Token> tokens = draft.text.tokens;
      const Index context = length(tokens) < window ? length(tokens) : window * 3 / 4;
      contexts.add(tokens.last(context));
      requests.push_back({draft.key.fold(round), std::min(window - context, tokens_left(draft))});
    }
    const std::vector<std::vector<Hypothesis>> found = search_(contexts, options, requests);
    std::vector<Draft> unfinished;
    for (std::size_t i = 0; i < going.size(); ++i) {
      for (const Hypothesis& more : std::span(found[i]).first(round == 0 ? found[i].size() : 1)) {
        Draft draft = going[i];
        draft.text.add(more, requests[i].longest_output, options);
        if (draft.text.ended || tokens_left(draft) == 0) {
          finish(draft);
        } else {
          unfinished.push_back(std::move(draft));
        }
      }
    }
    going = std::move(unfinished);
  }
  for (Result& result : results)
    std::ranges::stable_sort(result.outputs, std::greater(), &Translation::score);
  return results;
}

}  // namespace deepnet::tools
