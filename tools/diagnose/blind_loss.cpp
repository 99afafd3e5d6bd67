#include "tools/diagnose/blind_loss.hpp"

#include <cmath>
#include <unordered_map>

namespace deepnet::tools {
namespace {

/// What the tokens that are counted together have in common.
struct Context {
  bool position = false;
  Index tokens_before = 0;
};

/// From the vaguest to the sharpest.
std::vector<Context> contexts_for(Conditioning given) {
  std::vector<Context> contexts{{}};
  if (given != Conditioning::none) contexts.push_back({.position = true});
  if (given != Conditioning::position_and_prefix) return contexts;
  contexts.insert(contexts.end(), {{.tokens_before = 1},
                                   {.position = true, .tokens_before = 1},
                                   {.tokens_before = 2},
                                   {.tokens_before = 3}});
  return contexts;
}

/// For every token, calls visit(a hash of its context, a hash of its context and itself).
template <typename Visit>
void for_each_token(const Sentences& sentences, const Context& context, Visit visit) {
  for (Index s = 0; s < sentences.size(); ++s) {
    const std::span<const Token> sentence = sentences[s];
    for (Index i = 0; i < length(sentence); ++i) {
      Key key(context.position ? i : 0);
      for (Index back = 1; back <= context.tokens_before; ++back)
        key = key.fold(back <= i ? sentence[i - back] : kBos);
      visit(key.bits(), key.fold(sentence[i]).bits());
    }
  }
}

/// How often the seen targets have a held-out token's context, and how often with that very token.
struct Counts {
  double context = 0;
  double token = 0;
};

std::vector<Counts> count_in(const Sentences& seen, const Sentences& held_out, const Context& context) {
  // Only what the held-out tokens will ask for is counted, so memory does not grow with `seen`.
  std::unordered_map<std::uint64_t, double> times;
  for_each_token(held_out, context, [&](std::uint64_t alone, std::uint64_t with_token) {
    times[alone] = 0;
    times[with_token] = 0;
  });
  for_each_token(seen, context, [&](std::uint64_t alone, std::uint64_t with_token) {
    for (const std::uint64_t key : {alone, with_token}) {
      if (const auto found = times.find(key); found != times.end()) ++found->second;
    }
  });
  std::vector<Counts> counts;
  for_each_token(held_out, context, [&](std::uint64_t alone, std::uint64_t with_token) {
    counts.push_back({times[alone], times[with_token]});
  });
  return counts;
}

double cross_entropy(const std::vector<double>& probabilities) {
  double sum = 0;
  for (const double p : probabilities) sum -= std::log(p);
  return sum / static_cast<double>(probabilities.size());
}

}  // namespace

// Each context sharpens the guess p that the vaguer ones made: p ← (n(context, token) + k·p) / (n(context) +
// k). The k that suits the held-out targets best is taken, so a context that tells nothing does no harm.
double blind_loss(const Sentences& seen, const Sentences& held_out, Index vocab_size, Conditioning given) {
  std::vector<double> best(held_out.tokens().size(), 1 / static_cast<double>(vocab_size));
  for (const Context& context : contexts_for(given)) {
    const std::vector<Counts> counts = count_in(seen, held_out, context);
    const std::vector<double> vaguer = best;
    std::vector<double> sharper(vaguer.size());
    double least = cross_entropy(best);
    for (const double k : {1, 4, 16, 64, 256, 1024, 4096}) {
      for (std::size_t i = 0; i < counts.size(); ++i)
        sharper[i] = (counts[i].token + k * vaguer[i]) / (counts[i].context + k);
      const double loss = cross_entropy(sharper);
      if (loss >= least) continue;
      least = loss;
      best = sharper;
    }
  }
  return cross_entropy(best);
}

}  // namespace deepnet::tools
