#include "tools/interop/conversion.hpp"

namespace deepnet::tools {

Tensor Tensor::times(double factor) const {
  Tensor result = *this;
  for (float& value : result.values) value = static_cast<float>(value * factor);
  return result;
}

Tensor Tensor::rows_in(std::span<const Index> order) const {
  Tensor result{shape.rank() == 1 ? Shape{length(order)} : Shape{length(order), cols()}, {}};
  for (const Index row : order)
    std::copy_n(values.begin() + row * cols(), cols(), std::back_inserter(result.values));
  return result;
}

Tensor Tensor::columns_in(std::span<const Index> order) const {
  Tensor result{{rows(), length(order)}, {}};
  for (Index first = 0; first < length(values); first += cols()) {
    for (const Index column : order) result.values.push_back(values[first + column]);
  }
  return result;
}

void Conversion::needs(bool holds, const std::string& reason) const {
  require<UsageError>(holds, "this model cannot be written as a {} of transformers: {}", family_, reason);
}

PlainForm Conversion::form_at(Place place, PlainForm::Placement placement, const char* equation) const {
  const std::optional<PlainForm> form = plain_form(model_, weights_, place);
  needs(form && form->placement == placement,
        fmt::format("each of {}'s sublayers is {}, and the scheme {} has {}", family_, equation,
                    model_.scheme().name, model_.scheme().equation));
  return form.value();
}

Tensor Conversion::take(const std::string& name) {
  const Layout& layout = *model_.layout();
  const TensorInfo& tensor = layout.tensors()[layout.find(name)];
  taken_.insert(tensor.name);
  return {tensor.shape, {weights_[tensor].begin(), weights_[tensor].end()}};
}

Tensor Conversion::take_bias(const std::string& layer) {
  if (!model_.config().no_biases) return take(layer + ".bias");
  const Layout& layout = *model_.layout();
  const Index rows = layout.tensors()[layout.find(layer + ".weight")].shape[0];
  return {{rows}, std::vector<float>(rows)};
}

void Conversion::require_all_taken() const {
  for (const TensorInfo& tensor : model_.layout()->tensors())
    needs(taken_.contains(tensor.name), fmt::format("{} has no place for {}", family_, tensor.name));
}

}  // namespace deepnet::tools
