#include "ops/streams.hpp"

#include "ops/gradient_terms.hpp"

namespace deepnet {
namespace {

template <Real T>
Var<T> even_weights(Var<T> x, Index count, double value) {
  const Var<T> w = x.tape().make("constant", {x.rows(), count});
  std::ranges::fill(w.value(), static_cast<T>(value));
  return w;
}

}  // namespace

template <Real T>
Var<T> mix_streams(Var<T> w, Var<T> x, Index inputs) {
  require(w.shape().rank() == 2 && x.shape().rank() == 2 && w.rows() == x.rows() && inputs > 0 &&
              w.cols() % inputs == 0 && x.cols() % inputs == 0,
          "mix_streams: w is {} and x is {}, which do not make {} streams", w.shape(), x.shape(), inputs);
  const kernels::Mixing<T> mixing{.tokens = x.rows(),
                                  .outputs = w.cols() / inputs,
                                  .inputs = inputs,
                                  .dim = x.cols() / inputs,
                                  .w = w.value().data(),
                                  .x = x.value().data()};
  const Var<T> y = x.tape().make("mix_streams", {x.rows(), mixing.outputs * mixing.dim}, {w, x});
  kernels::fastest<T>().mix(mixing, y.value().data());

  // dxⱼ += Σᵢ wᵢⱼ·dyᵢ,   dwᵢⱼ += dyᵢ·xⱼ
  x.tape().record(y, [=](View<const T> dy) {
    const GradientSlot<T> dx = x.grad_slot();
    kernels::fastest<T>().mix_backward(mixing, dy.data(), dx.data, dx.accumulate);
    add_written(w, [&](T* term) { kernels::fastest<T>().mix_weight_gradient(mixing, dy.data(), term); });
  });
  return y;
}

template <Real T>
Var<T> copy_to_streams(Var<T> x, Index streams) {
  return mix_streams(even_weights(x, streams, 1), x, 1);
}

template <Real T>
Var<T> mean_of_streams(Var<T> x, Index streams) {
  return mix_streams(even_weights(x, streams, 1 / static_cast<double>(streams)), x, streams);
}

template <Real T>
Var<T> sinkhorn(Var<T> logits, Index n, Index rounds) {
  require(logits.shape().rank() == 2 && n > 0 && logits.cols() == n * n,
          "sinkhorn: the logits are {}, not rows of {}×{}", logits.shape(), n, n);
  require_within("sinkhorn's rounds", rounds, 1, 10'000);
  Tape<T>& tape = logits.tape();
  const auto arguments = [=] {
    T* scratch = logits.tape().scratch(kernels::sinkhorn_scratch(n, rounds)).data();
    return kernels::Sinkhorn<T>{logits.rows(), n, rounds, logits.value().data(), scratch};
  };
  const Var<T> y = tape.make("sinkhorn", logits.shape(), {logits});
  {
    const Scope<T> temporary(tape);
    kernels::fastest<T>().sinkhorn(arguments(), y.value().data());
  }

  // Let g be the gradient of the matrix's logarithm, which starts as dy ∘ y. Back through a scaling that gave
  // the matrix m, g ← g − m·Σg along each row or column. The matrices are computed again, and not stored.
  tape.record(y, [=](View<const T> dy) {
    add_written(logits, [&](T* term) {
      const Scope<T> temporary(logits.tape());
      kernels::fastest<T>().sinkhorn_backward(arguments(), dy.data(), term);
    });
  });
  return y;
}

template Var<float> mix_streams(Var<float>, Var<float>, Index);
template Var<double> mix_streams(Var<double>, Var<double>, Index);
template Var<float> copy_to_streams(Var<float>, Index);
template Var<double> copy_to_streams(Var<double>, Index);
template Var<float> mean_of_streams(Var<float>, Index);
template Var<double> mean_of_streams(Var<double>, Index);
template Var<float> sinkhorn(Var<float>, Index, Index);
template Var<double> sinkhorn(Var<double>, Index, Index);

}  // namespace deepnet
