#pragma once

#include "models/search.hpp"

namespace deepnet {

/// The search for one sentence's output. It sees logits, and nothing else of the model.
class Beam {
 public:
  struct Live {
    std::vector<Token> tokens;  ///< chosen so far
    double log_probability = 0;
    std::vector<std::int32_t> cache_rows{};  ///< of the tokens that the decoder has read
  };

  /// The decoder reads `prompt` before anything is chosen. `options` must outlast the beam.
  Beam(const SearchOptions& options, std::span<const Token> prompt, Index max_length, Key key)
      : options_(options), prompt_(prompt), max_length_(max_length), draws_(key) {}

  /// Empty once the search has ended.
  std::vector<Live>& live() { return live_; }
  /// The most tokens that the decoder reads for the first `steps` of the output.
  Index tokens_read_in(Index steps) const {
    return length(prompt_) + options_.beam * std::min(steps, max_length_);
  }
  /// Appends what the decoder reads next for one of the live hypotheses: at first all the prompt.
  void add_input(const Live& hypothesis, std::vector<Token>& tokens) const;
  /// When the output ends, if that is known.
  enum class Ending { unknown, now, later };
  /// Extends the live hypotheses, given a row of logits for each.
  template <Real T>
  void advance(View<const T> logits, Ending ending = Ending::unknown);
  /// The finished hypotheses, best first.
  std::vector<Hypothesis> results() &&;

 private:
  struct Candidate {
    double log_probability;
    Index parent;
    Token token;
  };
  bool is_greedy() const { return options_.beam == 1; }
  bool is_end(Token token) const { return std::ranges::count(options_.ends, token) > 0; }
  Index wanted() const { return options_.outputs > 0 ? options_.outputs : options_.beam; }
  double score(double log_probability, Index scored) const;
  bool can_win(const Live& hypothesis, Index chosen) const;
  template <Real T>
  std::vector<T> penalised(std::span<const T> logits, const Live& hypothesis) const;
  template <Real T>
  void offer(Index parent, std::span<const T> logits, Ending ending, std::vector<Candidate>& best);
  void finish(const std::vector<Token>& tokens, double log_probability, std::optional<Token> end);

  const SearchOptions& options_;
  std::span<const Token> prompt_;
  Index max_length_;
  Draws draws_;
  Index steps_ = 0;
  std::vector<Live> live_{Live{}};
  std::vector<Hypothesis> finished_;  // the wanted() best so far, best first
};

}  // namespace deepnet
