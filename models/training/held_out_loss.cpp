#include "models/training/held_out_loss.hpp"

#include <deque>

#include "engine/threads.hpp"

namespace deepnet {

template <Real T>
double held_out_loss(const Transformer& model, const Weights<T>& weights, const Batch& pairs,
                     const HeldOutOptions& options) {
  constexpr Index kPartTokens = 256;
  require(pairs.size() > 0, "held_out_loss: there are no pairs");
  const Index parts = std::clamp<Index>(length(pairs.target.tokens()) / kPartTokens, 1, pairs.size());
  std::vector<LossTotals> totals(parts);
  std::deque<Tape<T>> tapes(thread_count());
  work_queue(parts, length(tapes), [&](Index part, Index worker) {
    Tape<T>& tape = tapes[worker];
    tape.use(options.products);
    tape.use(options.precision);
    const Scope<T> scope(tape, Recording::off);
    const Pass<T> pass{.tape = tape, .weights = weights, .skipped_layers = options.skipped_layers};
    const Range range{pairs.size() * part / parts, pairs.size() * (part + 1) / parts};
    model.loss(pass, pairs, {.pairs = range, .totals = &totals[part]});
  });
  LossTotals sum;
  for (const LossTotals& part : totals) sum += part;
  return sum.nll / static_cast<double>(sum.tokens);
}

template double held_out_loss(const Transformer&, const Weights<float>&, const Batch&, const HeldOutOptions&);
template double held_out_loss(const Transformer&, const Weights<double>&, const Batch&,
                              const HeldOutOptions&);

}  // namespace deepnet
