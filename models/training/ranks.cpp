#include "models/training/ranks.hpp"

namespace deepnet {

Ranks& Ranks::alone() {
  static Ranks one;
  return one;
}

Range Ranks::share_of(const Batch& batch) const {
  return deepnet::share_of(batch, {0, batch.size()}, rank(), size());
}

std::span<float> Ranks::part_of(Weights<float>& all, int owner) const {
  const Layout& layout = *all.layout();
  return {all.data() + layout.part_start(owner, size()), all.data() + layout.part_start(owner + 1, size())};
}

void Ranks::sum_gradients(LossTotals& totals, Gradients<float>& gradients) {
  if (size() == 1) return;  // the shards have taken the norms already
  std::array sums{totals.loss, totals.nll, static_cast<double>(totals.correct),
                  static_cast<double>(totals.tokens)};
  sum(sums);
  totals = {sums[0], sums[1], std::llround(sums[2]), std::llround(sums[3])};
  for (int owner = 0; owner < size(); ++owner) sum_to(owner, part_of(gradients.values(), owner));
  gradients.measure_part(rank(), size(), [&](std::span<double> squares) { sum(squares); });
}

void Ranks::share_updates(Weights<float>& weights) {
  for (int owner = 0; owner < size(); ++owner)
    broadcast_bytes(owner, std::as_writable_bytes(part_of(weights, owner)));
}

}  // namespace deepnet
