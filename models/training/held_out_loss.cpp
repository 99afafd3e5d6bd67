#include "models/training/held_out_loss.hpp"

#include <deque>

#include "engine/threads.hpp"

namespace deepnet {

std::vector<Range> small_parts_of(const Batch& pairs) {
  constexpr Index kPartTokens = 256;
  const Index count = std::clamp<Index>(length(pairs.target.tokens()) / kPartTokens, 1, pairs.size());
  std::vector<Range> parts(count);
  for (Index i = 0; i < count; ++i) parts[i] = {pairs.size() * i / count, pairs.size() * (i + 1) / count};
  return parts;
}

template <Real T>
LossTotals held_out_totals(const Transformer& model, const Weights<T>& weights, const Batch& pairs,
                           const HeldOutOptions& options) {
  require(pairs.size() > 0, "held_out_loss: there are no pairs");
  const std::vector<Range> parts = small_parts_of(pairs);
  std::vector<LossTotals> totals(parts.size());
  std::deque<Tape<T>> tapes(thread_count());
  work_queue(length(parts), length(tapes), [&](Index part, Index worker) {
    Tape<T>& tape = tapes[worker];
    tape.use(options.products);
    tape.use(options.precision);
    const Scope<T> scope(tape, Recording::off);
    const Pass<T> pass{.tape = tape, .weights = weights, .skipped_layers = options.skipped_layers};
    model.loss(pass, pairs, {.pairs = parts[part], .totals = &totals[part]});
  });
  LossTotals sum;
  for (const LossTotals& part : totals) sum += part;
  return sum;
}

template LossTotals held_out_totals(const Transformer&, const Weights<float>&, const Batch&,
                                    const HeldOutOptions&);
template LossTotals held_out_totals(const Transformer&, const Weights<double>&, const Batch&,
                                    const HeldOutOptions&);

}  // namespace deepnet
