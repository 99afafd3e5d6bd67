#include "ops/packed_weights.hpp"

#include "engine/division.hpp"
#include "engine/threads.hpp"

namespace deepnet {

template <Real T>
const void* PackedWeights<T>::find(View<const T> w, kernels::Precision precision) {
  const std::less<const T*> before;
  if (before(w.data(), weights_.data()) || before(weights_.data() + weights_.size(), w.end())) return nullptr;
  const kernels::Multiplier<T>& tiles = kernels::tiles<T>(precision);
  const kernels::Matrix<const T> b = kernels::matrix(w).transposed();

  std::unique_lock lock(mutex_);
  const auto [place, is_new] = copies_.try_emplace({w.data(), b.rows, b.cols, precision});
  Copy& copy = place->second;
  const Index bytes = tiles.packed_bytes(b.rows, b.cols);
  if (is_new && arena_.bytes() + bytes <= most_bytes_) copy.data = arena_.allocate(bytes);
  lock.unlock();
  if (copy.data == nullptr) return nullptr;

  std::call_once(copy.packed, [&] {
    constexpr Index kColumns = 4 * kernels::kPackedColumns;
    parallel_for(divided_up(b.cols, kColumns), [&](Index part) {
      const Index col = part * kColumns;
      tiles.pack(b.block(0, col, b.rows, std::min(kColumns, b.cols - col)),
                 static_cast<std::byte*>(copy.data) + tiles.packed_bytes(b.rows, col));
    });
  });
  return copy.data;
}

template class PackedWeights<float>;
template class PackedWeights<double>;

}  // namespace deepnet
