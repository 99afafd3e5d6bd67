#include <cmath>

#include "ops/gradient_terms.hpp"
#include "ops/positions.hpp"

namespace deepnet {

template <Real T>
Rotation<T>::Rotation(Tape<T>& tape, std::span<const std::int32_t> positions, Index head_size, double base) {
  require(head_size > 0 && head_size % 2 == 0, "rotation: a head of size {} does not divide into pairs",
          head_size);
  require(base > 0, "rotation: the base must be positive, not {}", base);
  table_ = tape.make("rotation", {length(positions), head_size});
  if (positions.empty()) return;

  // Sentences share their positions, so each angle is computed once.
  const Scope<T> temporary(tape);
  const auto [first, last] = std::ranges::minmax(positions);
  const View<T> by_position = tape.make("rotation", {Index{last} - first + 1, head_size}).value();
  const Index pairs = head_size / 2;
  for (Index i = 0; i < pairs; ++i) {
    const double frequency = std::pow(base, -static_cast<double>(i) / static_cast<double>(pairs));
    for (Index r = 0; r < by_position.rows(); ++r) {
      const double angle = static_cast<double>(first + r) * frequency;
      by_position.row(r)[i] = static_cast<T>(std::cos(angle));
      by_position.row(r)[pairs + i] = static_cast<T>(std::sin(angle));
    }
  }
  for (Index t = 0; t < length(positions); ++t)
    std::copy_n(by_position.row(positions[t] - first), head_size, table_.value().row(t));
}

template <Real T>
Var<T> Rotation<T>::operator()(Var<T> x, Index heads) const {
  const auto table = kernels::matrix<const T>(table_.value());
  require(x.shape().rank() == 2 && x.rows() == table.rows && heads >= 0 && heads * table.cols <= x.cols(),
          "rotation: x is {}, not {} rows of {} heads of size {}", x.shape(), table.rows, heads, table.cols);
  const Var<T> y = x.tape().make("rotation", x.shape(), {x, table_});
  kernels::fastest<T>().rotate({kernels::matrix(x.value()), table, heads, 1}, y.value().data());

  // A rotation's transpose is the rotation back.
  x.tape().record(y, [=](View<const T> dy) {
    add_written(x, [&](T* term) {
      kernels::fastest<T>().rotate({kernels::matrix(dy), table, heads, -1}, term);
    });
  });
  return y;
}

template class Rotation<float>;
template class Rotation<double>;

}  // namespace deepnet
