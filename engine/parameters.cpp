#include "engine/parameters.hpp"

#include "engine/division.hpp"
#include "engine/fetch.hpp"
#include "engine/threads.hpp"

namespace deepnet {

bool TensorInfo::is_vector() const {
  if (role == Role::none) return shape.rank() == 1;
  return role == Role::norm_gain || role == Role::norm_bias || role == Role::bias || role == Role::scheme;
}

bool TensorInfo::is_on_value_path() const {
  return role == Role::value || role == Role::attention_output || role == Role::ffn_in ||
         role == Role::ffn_out;
}

bool Layout::has_name(const std::string& name) const {
  return positions_.contains(name) || std::ranges::count(aliases_, name, &Alias::name) > 0;
}

Parameter Layout::add(std::vector<TensorInfo> parts) {
  constexpr Index kAlignment = 16;  // floats in a cache line
  require(!parts.empty() && parts[0].shape.rank() > 0, "a parameter needs a tensor with at least one axis");
  const Shape top = parts[0].shape;
  const auto with_rows = [&](Index rows) {
    Shape shape{rows};
    for (int axis = 1; axis < top.rank(); ++axis) shape.append(top[axis]);
    return shape;
  };
  require(buffer_size_ < Index{1} << 56, "the model has too many parameters to count");

  Index rows = 0;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    require(part->shape.rank() > 0 && part->shape == with_rows(part->shape[0]),
            "{} is {}, but is stacked on {}", part->name, part->shape, top);
    rows += part->shape[0];
    const auto same_name = [&](const TensorInfo& other) { return other.name == part->name; };
    const bool taken = has_name(part->name) || std::any_of(parts.begin(), part, same_name);
    require(!taken || part->name.empty(),
            "there is already a tensor called {}; give the second another name, or its norm a suffix",
            part->name);
    for (const double factor : {part->rate_factor, part->epsilon_factor, part->decay_factor})
      require(std::isfinite(factor) && factor >= 0, "{}: a factor must be at least 0, not {}", part->name,
              factor);
  }

  const Shape stacked = with_rows(rows);
  blocks_.push_back({stacked, buffer_size_, length(tensors_), length(parts)});
  for (TensorInfo& part : parts) {
    positions_.emplace(part.name, length(tensors_));
    part.offset = buffer_size_;
    buffer_size_ += part.shape.size();
    tensors_.push_back(std::move(part));
  }
  parameter_count_ += stacked.size();
  buffer_size_ = round_up(buffer_size_, kAlignment);
  return {length(blocks_) - 1};
}

void Layout::add_alias(std::string name, Parameter parameter) {
  require(parameter && parameter.id < length(blocks_) && blocks_[parameter.id].tensor_count == 1,
          "the alias {} must be of one tensor of this model", name);
  require(!has_name(name), "there is already a tensor called {}", name);
  aliases_.push_back({std::move(name), blocks_[parameter.id].first_tensor});
}

Index Layout::find(std::string_view name) const {
  const auto found = positions_.find(std::string(name));
  if (found != positions_.end()) return found->second;
  const auto alias = std::ranges::find(aliases_, name, &Alias::name);
  require(alias != aliases_.end(), "the model has no tensor called {}", name);
  return alias->tensor;
}

Index Layout::part_start(Index part, Index parts) const {
  const Index even = buffer_size_ * part / parts;
  const auto first = std::partition_point(blocks_.begin(), blocks_.end(),
                                          [&](const Block& block) { return block.offset < even; });
  return first == blocks_.end() ? buffer_size_ : first->offset;
}

template <Real T>
Weights<T>::Weights(std::shared_ptr<const Layout> layout)
    : layout_(std::move(layout)), pages_(layout_->buffer_size() * Index{sizeof(T)}) {}

template <Real T>
void Weights<T>::initialise(Key key) {
  updates_ = 0;
  parallel_for(length(layout_->tensors()), [&](Index i) {
    const TensorInfo& tensor = layout_->tensors()[i];
    const View<T> values = (*this)[tensor];
    if (tensor.deviation == 0) {
      std::ranges::fill(values, static_cast<T>(tensor.mean));
      return;
    }
    Draws(key.fold(tensor.name)).normal(values, tensor.deviation);
    if (tensor.mean == 0) return;
    for (T& value : values) value += static_cast<T>(tensor.mean);
  });
}

template <Real T>
void Weights<T>::copy_from(const Weights& other) {
  require(layout_ == other.layout_, "copy_from: the weights belong to different models");
  std::copy_n(other.data(), layout_->buffer_size(), data());
  updates_ = other.updates_;
}

template <Real T>
Var<T> Weights<T>::on(Tape<T>& tape, Parameter parameter, GradientSink<T>* sink, ReadBy readers) const {
  if (!parameter) return {};
  require(parameter.id < length(layout_->blocks()), "this parameter belongs to another model");
  const Layout::Block& block = layout_->blocks()[parameter.id];
  fetch_object(&block, 4);  // a model uses its parameters in the order that it added them
  return tape.parameter(parameter, {pages_.as<T>() + block.offset, block.shape}, sink, readers);
}

template class Weights<float>;
template class Weights<double>;

}  // namespace deepnet
