#include <cmath>
#include <numbers>

#include "ops/gradient_terms.hpp"
#include "ops/positions.hpp"

namespace deepnet {
namespace {

double stretched(double frequency, const RotaryStretch& stretch) {
  if (stretch.long_wave == 0) return frequency / stretch.factor;
  const double turns_a_token = frequency / (2 * std::numbers::pi);
  const double kept = std::clamp(
      (turns_a_token - 1 / stretch.long_wave) / (1 / stretch.short_wave - 1 / stretch.long_wave), 0.0, 1.0);
  return frequency * (kept + (1 - kept) / stretch.factor);
}

}  // namespace

template <Real T>
Rotation<T>::Rotation(Tape<T>& tape, std::span<const std::int32_t> positions, Index head_size, double base,
                      Index turned, const RotaryStretch& stretch)
    : head_size_(head_size) {
  const Index size = turned > 0 ? turned : head_size;
  require(size > 0 && size % 2 == 0 && size <= head_size,
          "rotation: {} features of a head of size {} do not divide into pairs", size, head_size);
  require(base > 0, "rotation: the base must be positive, not {}", base);
  table_ = tape.make("rotation", {length(positions), size});
  if (positions.empty()) return;

  // Sentences share their positions, so each angle is computed once.
  const Scope<T> temporary(tape);
  const auto [first, last] = std::ranges::minmax(positions);
  const View<T> by_position = tape.make("rotation", {Index{last} - first + 1, size}).value();
  const Index pairs = size / 2;
  for (Index i = 0; i < pairs; ++i) {
    const double frequency =
        stretched(std::pow(base, -static_cast<double>(i) / static_cast<double>(pairs)), stretch);
    for (Index r = 0; r < by_position.rows(); ++r) {
      const double angle = static_cast<double>(first + r) * frequency;
      by_position.row(r)[i] = static_cast<T>(std::cos(angle));
      by_position.row(r)[pairs + i] = static_cast<T>(std::sin(angle));
    }
  }
  for (Index t = 0; t < length(positions); ++t)
    std::copy_n(by_position.row(positions[t] - first), size, table_.value().row(t));
}

template <Real T>
Var<T> Rotation<T>::operator()(Var<T> x, Index heads) const {
  const auto table = kernels::matrix<const T>(table_.value());
  require(x.shape().rank() == 2 && x.rows() == table.rows && heads >= 0 && heads * head_size_ <= x.cols(),
          "rotation: x is {}, not {} rows of {} heads of size {}", x.shape(), table.rows, heads, head_size_);
  const Index still = head_size_ - table.cols;
  const Var<T> y = x.tape().make("rotation", x.shape(), {x, table_});
  kernels::fastest<T>().rotate({kernels::matrix(x.value()), table, heads, 1, still}, y.value().data());

  // A rotation's transpose is the rotation back.
  x.tape().record(y, [=](View<const T> dy) {
    add_written(x, [&](T* term) {
      kernels::fastest<T>().rotate({kernels::matrix(dy), table, heads, -1, still}, term);
    });
  });
  return y;
}

template class Rotation<float>;
template class Rotation<double>;

}  // namespace deepnet
