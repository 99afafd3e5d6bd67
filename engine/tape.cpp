#include "engine/tape.hpp"

#include "engine/fetch.hpp"

namespace deepnet {
namespace {

/// A deep tape is larger than the cache, so each walk along it fetches what lies so many nodes on.
constexpr Index kNodesAhead = 12;

}  // namespace

template <Real T>
Var<T> Tape<T>::variable(const Shape& shape, std::span<const T> values) {
  require(shape.size() == length(values), "variable: shape {} needs {} values, not {}", shape, shape.size(),
          values.size());
  const Var<T> x = make("variable", shape);
  std::ranges::copy(values, x.value().begin());
  nodes_.back().keeps_grad = true;
  return x;
}

template <Real T>
Var<T> Tape<T>::make(const char* op, const Shape& shape, std::initializer_list<Var<T>> inputs) {
  const Var<T> y = borrow(op, {scratch(shape.size()).data(), shape});
  for (const Var<T>& input : inputs) {
    if (!input) continue;
    const Node& read = node_of(input);  // refuses a stale or foreign input now, not during backward
    if (tracer_ != nullptr) tracer_->reads(y.serial_, read.serial);
  }
  return y;
}

template <Real T>
Var<T> Tape<T>::borrow(const char* op, const View<T>& value) {
  if (tracer_ != nullptr) tracer_->enter(op, false);
  fetch_object(nodes_.data(), length(nodes_) + kNodesAhead);
  nodes_.emplace_back(op, value, ++serials_);
  if (tracer_ != nullptr) tracer_->made(serials_, op, value.shape());
  return {this, length(nodes_) - 1, serials_};
}

template <Real T>
Var<T> Tape<T>::parameter(Parameter parameter, const View<T>& value, GradientSink<T>* sink, ReadBy readers) {
  const Var<T> w = borrow("parameter", value);
  if (!recording_ || sink == nullptr) return w;
  Node& node = nodes_.back();
  node.sink = sink;
  node.parameter = parameter;
  node.asks_sink = readers == ReadBy::next_op;
  return w;
}

template <Real T>
void Tape<T>::backward(Var<T> loss) {
  require(loss.size() == 1, "backward: the loss is {}, not one number", loss.shape());
  const T one = 1;
  backward_to(0, loss, {&one, loss.shape()});
}

template <Real T>
void Tape<T>::backward_to(Index first_node, Var<T> y, View<const T> dy) {
  require(recording_, "backward: recording is off, so no op has kept its gradient");
  require(first_spoiled_ < 0,
          "backward: an earlier backward failed part way and left partial gradients; "
          "make the variables again, on a new Tape or in a new Scope");
  require(y.shape() == dy.shape(), "backward: y is {} but its gradient is {}", y.shape(), dy.shape());
  const GradientSlot<T> seed = grad_slot(node_of(y));
  if (seed.accumulate) {
    for (Index i = 0; i < dy.size(); ++i) seed.data[i] += dy[i];
  } else {
    std::ranges::copy(dy, seed.data);
  }

  const bool nested = std::exchange(in_backward_, true);
  if (!nested) ++passes_;
  try {
    run_closures(first_node);
  } catch (...) {
    in_backward_ = nested;
    const auto has_grad = [](const Node& node) { return node.grad != nullptr || node.kept_grad != nullptr; };
    first_spoiled_ = std::find_if(nodes_.begin(), nodes_.end(), has_grad) - nodes_.begin();
    throw;
  }
  in_backward_ = nested;
}

template <Real T>
void Tape<T>::run_closures(Index first_node) {
  for (Index i = length(nodes_) - 1; i >= first_node; --i) {
    fetch_object(nodes_.data(), i - kNodesAhead);
    const Node& node = nodes_[i];
    if (node.grad == nullptr) continue;  // the loss does not depend on it
    if (tracer_ != nullptr && node.sends_back()) tracer_->enter(node.op, true);
    if (node.call != nullptr) {
      node.call(node.closure, {node.grad, node.value.shape()});
    } else if (node.sink != nullptr) {
      node.sink->add(node.parameter, {node.grad, node.value.shape()});
    }
    retire_grad(nodes_[i]);
  }
}

template <Real T>
void Tape<T>::retire_grad(Node& node) {
  // A variable sends nothing back, so it adds up in place.
  if (node.keeps_grad && !node.sends_back()) return;
  node.used_in_pass = passes_;
  if (node.keeps_grad && node.kept_grad == nullptr) {
    std::swap(node.kept_grad, node.grad);
  } else if (node.keeps_grad) {
    for (Index i = 0; i < node.value.size(); ++i) node.kept_grad[i] += node.grad[i];
  }
  release(node, node.grad);
}

template <Real T>
View<T> Tape<T>::grad_of(Node& node) {
  // A new pass fills the gradients that earlier passes used.
  const bool used = node.grad == nullptr && node.used_in_pass >= (in_backward_ ? passes_ : 1);
  if (used) {
    require(node.kept_grad != nullptr,
            "grad: backward has freed the gradient of this {}; call keep_grad() on it before backward",
            node.op);
    return {node.kept_grad, node.value.shape()};
  }
  const GradientSlot<T> slot = grad_slot(node);
  if (!slot.accumulate) std::fill_n(slot.data, node.value.size(), T{0});
  return {slot.data, node.value.shape()};
}

template <Real T>
GradientSlot<T> Tape<T>::grad_slot(Node& node) {
  if (node.grad != nullptr) return {node.grad, true};
  if (node.asks_sink && !node.keeps_grad) {
    const GradientSlot<T> sum = node.sink->lend(node.parameter, node.value.size());
    node.grad = sum.data;
    node.is_lent = sum.data != nullptr;
    if (node.is_lent) return sum;
  }
  node.grad = static_cast<T*>(gradients_.take(node.value.size() * Index{sizeof(T)}));
  return {node.grad, false};
}

template <Real T>
void Tape<T>::release(Node& node, T*& gradient) {
  if (gradient == nullptr) return;
  if (!node.is_lent) gradients_.give_back(gradient, node.value.size() * Index{sizeof(T)});
  gradient = nullptr;
}

template <Real T>
void Tape<T>::rewind(Mark mark) {
  for (; length(nodes_) > mark.nodes; nodes_.pop_back()) {
    fetch_object(nodes_.data(), length(nodes_) - kNodesAhead);
    Node& node = nodes_.back();
    release(node, node.grad);
    release(node, node.kept_grad);
    if (node.destroy != nullptr) node.destroy(node.closure);
  }
  arena_.rewind(mark.memory);
  if (first_spoiled_ >= mark.nodes) first_spoiled_ = -1;
}

template class Tape<float>;
template class Tape<double>;

}  // namespace deepnet
