#include "models/measure/model_update.hpp"

namespace deepnet {

template <Real T>
ModelUpdate<T>::ModelUpdate(Transformer model, Batch x, std::vector<T> initial_output, Products products)
    : model_(std::move(model)), x_(std::move(x)), initial_output_(std::move(initial_output)) {
  tape_.use(products);
}

template <Real T>
ModelUpdate<T>::ModelUpdate(Transformer model, Batch x, const Weights<T>& initial, Products products)
    : ModelUpdate(std::move(model), std::move(x), std::vector<T>(), products) {
  const Scope<T> scope(tape_, Recording::off);
  const View<const T> output = model_.features<T>({tape_, initial}, x_).value();
  initial_output_.assign(output.begin(), output.end());
}

template <Real T>
double ModelUpdate<T>::measure(const Weights<T>& weights) {
  const Scope<T> scope(tape_, Recording::off);
  const View<const T> output = model_.features<T>({tape_, weights}, x_).value();
  require(length(initial_output_) == output.size(), "cannot compare outputs of {} and {} numbers",
          initial_output_.size(), output.size());
  double squares = 0;
  for (Index i = 0; i < output.size(); ++i) {
    const double change = double{initial_output_[i]} - output[i];
    squares += change * change;
  }
  return std::sqrt(squares / static_cast<double>(output.size()));
}

template class ModelUpdate<float>;
template class ModelUpdate<double>;

}  // namespace deepnet
