#include "models/decoding/beam.hpp"

#include <limits>
#include <numeric>

#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

bool is_banned(const SearchOptions& options, Token token) {
  return std::ranges::find(options.banned, token) != options.banned.end();
}

/// Sets to 0 the weights that top_k and top_p leave out. Equal ones stay or go together.
void keep_likeliest(std::vector<double>& weights, const SearchOptions& options) {
  if (options.top_k == 0 && options.top_p == 1) return;
  std::vector<double> falling = weights;
  const auto last =
      falling.begin() + std::min(options.top_k > 0 ? options.top_k : length(falling), length(falling));
  std::ranges::nth_element(falling, last - 1, std::greater());
  std::sort(falling.begin(), last, std::greater());
  double left = options.top_p * std::accumulate(falling.begin(), last, 0.0);
  const auto least =
      std::find_if(falling.begin(), last - 1, [&](double weight) { return (left -= weight) <= 0; });
  std::ranges::replace_if(
      weights, [&](double weight) { return weight < *least; }, 0);
}

/// A draw from softmax(logits / temperature), among the tokens from `first` on that are not banned.
template <Real T>
Token sample(std::span<const T> logits, Token first, const SearchOptions& options, Draws& draws) {
  std::vector<double> weights(logits.begin(), logits.end());
  std::fill_n(weights.begin(), first, kImpossible);
  for (const Token token : options.banned) weights.at(token) = kImpossible;
  const auto likeliest = static_cast<Token>(std::ranges::max_element(weights) - weights.begin());
  const double top = weights[likeliest];
  for (double& weight : weights) weight = std::exp((weight - top) / options.temperature);
  keep_likeliest(weights, options);
  double left = draws.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  for (Token token = first; token < length(weights); ++token) {
    left -= weights[token];
    if (left < 0) return token;
  }
  return likeliest;
}

}  // namespace

void Beam::add_input(const Live& hypothesis, std::vector<Token>& tokens) const {
  if (steps_ > 0) return tokens.push_back(hypothesis.tokens.back());
  if (!options_.verbatim) tokens.push_back(kBos);
  tokens.insert(tokens.end(), prompt_.begin(), prompt_.end());
}

template <Real T>
std::vector<T> Beam::penalised(std::span<const T> logits, const Live& hypothesis) const {
  const auto penalty = static_cast<T>(options_.repetition_penalty);
  std::vector<T> lowered(logits.begin(), logits.end());
  for (const std::span<const Token> seen : {prompt_, std::span<const Token>(hypothesis.tokens)}) {
    for (const Token token : seen)
      lowered[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  }
  return lowered;
}

/// Keeps in `best`, sorted, a beam of the likeliest continuations. In a beam search every hypothesis may also
/// end here, which takes no place in the beam; a greedy search or a sample ends only if it chooses eos.
template <Real T>
void Beam::offer(Index parent, std::span<const T> logits, Ending ending, std::vector<Candidate>& best) {
  const double log_total = kernels::fastest<T>().log_sum_exp(length(logits), logits.data());
  require(std::isfinite(log_total), "the model's output is not a number: its weights have diverged");
  const double base = live_[parent].log_probability - log_total;
  const Token first = options_.verbatim ? 0 : kEos + (ending == Ending::later ? 1 : 0);
  if (options_.temperature > 0 || ending == Ending::now) {
    const Token token = ending == Ending::now ? kEos : sample(logits, first, options_, draws_);
    best.push_back({base + logits[token], parent, token});
    return;
  }
  if (!is_greedy() && ending != Ending::later) {
    for (const Token end : options_.ends) finish(live_[parent].tokens, base + logits[end], end);
  }
  const auto bar = [&] {
    return length(best) < options_.beam ? kImpossible : best.back().log_probability - base;
  };
  double to_beat = bar();
  for (Token token = first; token < length(logits); ++token) {
    if (logits[token] <= to_beat || is_banned(options_, token) || (!is_greedy() && is_end(token))) continue;
    const Candidate candidate{base + logits[token], parent, token};
    best.insert(std::upper_bound(best.begin(), best.end(), candidate,
                                 [](const Candidate& a, const Candidate& b) {
                                   return a.log_probability > b.log_probability;
                                 }),
                candidate);
    if (length(best) > options_.beam) best.pop_back();
    to_beat = bar();
  }
}

template <Real T>
void Beam::advance(View<const T> logits, Ending ending) {
  const Index chosen = ++steps_;
  std::vector<Candidate> best;
  for (Index i = 0; i < length(live_); ++i) {
    const std::span<const T> row(logits.row(i), logits.cols());
    if (options_.repetition_penalty == 1) {
      offer<T>(i, row, ending, best);
    } else {
      offer<T>(i, penalised(row, live_[i]), ending, best);
    }
  }

  std::vector<Live> next;
  for (const Candidate& candidate : best) {
    if (is_end(candidate.token)) {
      finish(live_[candidate.parent].tokens, candidate.log_probability, candidate.token);
      continue;
    }
    next.push_back(is_greedy() ? std::move(live_[candidate.parent]) : live_[candidate.parent]);
    next.back().tokens.push_back(candidate.token);
    next.back().log_probability = candidate.log_probability;
  }
  live_ = std::move(next);

  if (chosen == max_length_) {
    for (const Live& unfinished : live_) finish(unfinished.tokens, unfinished.log_probability, std::nullopt);
    live_.clear();
  }
  std::erase_if(live_, [&](const Live& hypothesis) { return !can_win(hypothesis, chosen); });
}

double Beam::score(double log_probability, Index scored) const {
  return log_probability / std::pow(static_cast<double>(scored), options_.length_penalty);
}

/// At best, every further token has probability 1. The score is then highest at one end of the lengths left.
bool Beam::can_win(const Live& hypothesis, Index chosen) const {
  if (length(finished_) < wanted()) return true;
  const double at_best =
      std::max(score(hypothesis.log_probability, chosen + 1), score(hypothesis.log_probability, max_length_));
  return at_best > finished_.back().score;
}

void Beam::finish(const std::vector<Token>& tokens, double log_probability, std::optional<Token> end) {
  if (log_probability == kImpossible) return;
  const double own = score(log_probability, length(tokens) + (end ? 1 : 0));
  const auto place =
      std::ranges::find_if(finished_, [&](const Hypothesis& other) { return other.score < own; });
  if (place - finished_.begin() == wanted()) return;
  finished_.insert(place, {tokens, own, end});
  if (length(finished_) > wanted()) finished_.pop_back();
}

std::vector<Hypothesis> Beam::results() && {
  require(!finished_.empty(), "the model gives every word a probability of zero");
  return std::move(finished_);
}

template void Beam::advance(View<const float>, Ending);
template void Beam::advance(View<const double>, Ending);

}  // namespace deepnet
