#include "models/decoding/beam.hpp"

#include <limits>

#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

bool is_banned(const SearchOptions& options, Token token) {
  return std::ranges::find(options.banned, token) != options.banned.end();
}

/// A draw from softmax(logits / temperature), among the tokens from `first` on that are not banned.
template <Real T>
Token sample(std::span<const T> logits, Token first, const SearchOptions& options, Draws& draws) {
  std::vector<double> weights(logits.begin(), logits.end());
  for (const Token token : options.banned) weights.at(token) = kImpossible;
  const double top = *std::max_element(weights.begin() + first, weights.end());
  double total = 0;
  for (Token token = first; token < length(weights); ++token) {
    weights[token] = std::exp((weights[token] - top) / options.temperature);
    total += weights[token];
  }
  double left = draws.uniform() * total;
  for (Token token = first; token < length(weights); ++token) {
    left -= weights[token];
    if (left < 0) return token;
  }
  return first;
}

}  // namespace

Token Beam::next_input(const Live& hypothesis) const {
  if (steps_ == 0) return kBos;
  return steps_ <= length(prompt_) ? prompt_[steps_ - 1] : hypothesis.tokens.back();
}

/// Keeps in `best`, sorted, a beam of the likeliest continuations. In a beam search every hypothesis may also
/// end here, which takes no place in the beam; a greedy search or a sample ends only if it chooses eos.
template <Real T>
void Beam::offer(Index parent, std::span<const T> logits, Ending ending, std::vector<Candidate>& best) {
  const double log_total = kernels::fastest<T>().log_sum_exp(length(logits), logits.data());
  require(std::isfinite(log_total), "the model's output is not a number: its weights have diverged");
  const double base = live_[parent].log_probability - log_total;
  const Token first = ending == Ending::later ? kEos + 1 : kEos;
  if (options_.temperature > 0 || ending == Ending::now) {
    const Token token = ending == Ending::now ? kEos : sample(logits, first, options_, draws_);
    best.push_back({base + logits[token], parent, token});
    return;
  }
  if (!is_greedy() && first == kEos)
    finish(live_[parent].tokens, base + logits[kEos], length(live_[parent].tokens) + 1);
  const auto bar = [&] {
    return length(best) < options_.beam ? kImpossible : best.back().log_probability - base;
  };
  double to_beat = bar();
  for (Token token = is_greedy() ? first : kEos + 1; token < length(logits); ++token) {
    if (logits[token] <= to_beat || is_banned(options_, token)) continue;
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
  if (++steps_ <= length(prompt_)) return;
  const Index chosen = steps_ - length(prompt_);
  std::vector<Candidate> best;
  for (Index i = 0; i < length(live_); ++i) offer(i, std::span(logits.row(i), logits.cols()), ending, best);

  std::vector<Live> next;
  for (const Candidate& candidate : best) {
    if (candidate.token == kEos) {
      finish(live_[candidate.parent].tokens, candidate.log_probability, chosen);
      continue;
    }
    next.push_back(is_greedy() ? std::move(live_[candidate.parent]) : live_[candidate.parent]);
    next.back().tokens.push_back(candidate.token);
    next.back().log_probability = candidate.log_probability;
  }
  live_ = std::move(next);

  if (chosen == max_length_) {
    for (const Live& unfinished : live_) finish(unfinished.tokens, unfinished.log_probability, chosen);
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

void Beam::finish(const std::vector<Token>& tokens, double log_probability, Index scored) {
  if (log_probability == kImpossible) return;
  const double own = score(log_probability, scored);
  const auto place =
      std::ranges::find_if(finished_, [&](const Hypothesis& other) { return other.score < own; });
  if (place - finished_.begin() == wanted()) return;
  finished_.insert(place, {tokens, own});
  if (length(finished_) > wanted()) finished_.pop_back();
}

std::vector<Hypothesis> Beam::results() && {
  require(!finished_.empty(), "the model gives every word a probability of zero");
  return std::move(finished_);
}

template void Beam::advance(View<const float>, Ending);
template void Beam::advance(View<const double>, Ending);

}  // namespace deepnet
