#include "models/beam.hpp"

#include <limits>

#include "ops/kernels/kernels.hpp"

namespace deepnet::detail {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

/// A draw from softmax(logits / temperature), never pad or bos.
template <Real T>
Token sample(std::span<const T> logits, double temperature, Draws& draws) {
  const double top = *std::max_element(logits.begin() + kEos, logits.end());
  const auto weight = [&](Token token) { return std::exp((logits[token] - top) / temperature); };
  double total = 0;
  for (Token token = kEos; token < length(logits); ++token) total += weight(token);
  double left = draws.uniform() * total;
  for (Token token = kEos; token < length(logits); ++token) {
    left -= weight(token);
    if (left < 0) return token;
  }
  return kEos;
}

}  // namespace

Token Beam::next_input(const Live& hypothesis) const {
  if (steps_ == 0) return kBos;
  return steps_ <= length(prompt_) ? prompt_[steps_ - 1] : hypothesis.tokens.back();
}

/// Keeps in `best`, sorted, the likeliest 2·beam continuations: enough to fill the beam if half of them end.
template <Real T>
void Beam::offer(Index parent, std::span<const T> logits, std::vector<Candidate>& best) {
  const double log_total = kernels::fastest<T>().log_sum_exp(length(logits), logits.data());
  require(std::isfinite(log_total), "the model's output is not a number: its weights have diverged");
  const double base = live_[parent].log_probability - log_total;
  if (options_.temperature > 0) {
    const Token token = sample(logits, options_.temperature, draws_);
    best.push_back({base + logits[token], parent, token});
    return;
  }
  const auto bar = [&] {
    return length(best) < 2 * options_.beam ? kImpossible : best.back().log_probability - base;
  };
  double to_beat = bar();
  for (Token token = kEos; token < length(logits); ++token) {
    if (logits[token] <= to_beat) continue;
    const Candidate candidate{base + logits[token], parent, token};
    best.insert(std::upper_bound(best.begin(), best.end(), candidate,
                                 [](const Candidate& a, const Candidate& b) {
                                   return a.log_probability > b.log_probability;
                                 }),
                candidate);
    if (length(best) > 2 * options_.beam) best.pop_back();
    to_beat = bar();
  }
}

template <Real T>
void Beam::advance(View<const T> logits) {
  if (++steps_ <= length(prompt_)) return;
  const Index chosen = steps_ - length(prompt_);
  std::vector<Candidate> best;
  for (Index i = 0; i < length(live_); ++i) offer(i, std::span(logits.row(i), logits.cols()), best);

  std::vector<Live> next;
  for (Index rank = 0; rank < length(best) && length(next) < options_.beam; ++rank) {
    const Candidate& candidate = best[rank];
    if (candidate.token == kEos) {
      if (rank < options_.beam) finish(live_[candidate.parent].tokens, candidate.log_probability, chosen);
      continue;
    }
    next.push_back(live_[candidate.parent]);
    next.back().tokens.push_back(candidate.token);
    next.back().log_probability = candidate.log_probability;
  }
  live_ = std::move(next);

  if (length(finished_) >= options_.beam) live_.clear();
  if (chosen < max_length_) return;
  for (Live& unfinished : live_) finish(std::move(unfinished.tokens), unfinished.log_probability, chosen);
  live_.clear();
}

void Beam::finish(std::vector<Token> tokens, double log_probability, Index scored) {
  finished_.push_back(
      {std::move(tokens), log_probability / std::pow(static_cast<double>(scored), options_.length_penalty)});
}

std::vector<Hypothesis> Beam::results() && {
  require(!finished_.empty(), "the model gives every word a probability of zero");
  std::stable_sort(finished_.begin(), finished_.end(),
                   [](const Hypothesis& a, const Hypothesis& b) { return a.score > b.score; });
  finished_.resize(std::min(length(finished_), options_.beam));
  return std::move(finished_);
}

template void Beam::advance(View<const float>);
template void Beam::advance(View<const double>);

}  // namespace deepnet::detail
