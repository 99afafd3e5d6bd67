#include "models/measure/loop_gradients.hpp"

namespace deepnet {

template <Real T>
LoopGradients<T>::LoopGradients(std::shared_ptr<const Layout> layout) : layout_(std::move(layout)) {
  for (const TensorInfo& tensor : layout_->tensors()) {
    offsets_.push_back(loop_size_);
    if (tensor.sublayer >= 0) loop_size_ += tensor.shape.size();
  }
}

template <Real T>
void LoopGradients<T>::begin(bool whole) {
  whole_ = whole;
  sums_.clear();
  squares_.clear();
}

template <Real T>
void LoopGradients<T>::make_room(Index loops) {
  if (length(squares_) >= loops * length(offsets_)) return;
  squares_.resize(loops * length(offsets_));
  if (!whole_) sums_.resize(loops * loop_size_);
}

template <Real T>
void LoopGradients<T>::add(Index loop, Parameter parameter, View<const T> gradient) {
  const Layout::Block& block = layout_->blocks()[parameter.id];
  if (layout_->tensors()[block.first_tensor].sublayer < 0) return;
  const std::lock_guard lock(mutex_);
  make_room(loop + 1);
  if (!whole_) {
    double* sum = sums_.data() + loop * loop_size_ + offsets_[block.first_tensor];
    std::transform(gradient.begin(), gradient.end(), sum, sum, std::plus<double>());
    return;
  }
  for (Index i = block.first_tensor; i < block.first_tensor + block.tensor_count; ++i) {
    const TensorInfo& tensor = layout_->tensors()[i];
    squares_[loop * length(offsets_) + i] =
        kernels::sum_of_squares<T>({gradient.data() + (tensor.offset - block.offset), tensor.shape});
  }
}

template <Real T>
void LoopGradients<T>::finish(Index loops, Ranks& ranks) {
  make_room(loops);
  require(!whole_ || ranks.size() == 1, "a looped model's extra measurements are for one rank");
  if (whole_) return;
  ranks.sum(sums_);
  for (Index i = 0; i < length(squares_); ++i) {
    const TensorInfo& tensor = layout_->tensors()[i % length(offsets_)];
    const Index start = i / length(offsets_) * loop_size_ + offsets_[i % length(offsets_)];
    if (tensor.sublayer >= 0)
      squares_[i] = kernels::sum_of_squares<double>({sums_.data() + start, tensor.shape});
  }
}

template class LoopGradients<float>;
template class LoopGradients<double>;

}  // namespace deepnet
