#include <deepnet/deepnet.hpp>
#include <deepnet/models/files/weight_files.hpp>
#include <deepnet/models/measure/depth_laws.hpp>
#include <deepnet/models/training/held_out_loss.hpp>
#include <deepnet/models/training/learner.hpp>

using namespace deepnet;

/// x ← x + f(LN(x)) / √S, for a stack of S sublayers: a Pre-Norm whose stream does not grow with depth.
struct Scaled {
  static StackPlan plan(const Depth& /*depth*/) { return {.final_norm = NormKind::layer}; }

  explicit Scaled(Site& site) : norm(site.add_norm()), factor(1 / std::sqrt(site.depth.sublayers())) {}

  template <Real T>
  Var<T> connect(Var<T> x, Sublayer<T>& f) const {
    return f.add(1, x, f(f.norm(norm, x)), factor);
  }

  Norm norm;
  double factor;
};

int main() {
  // The last argument is what we predict: slopes of log(quantity) against log(depth).
  const Scheme scaled = make_scheme<Scaled>("scaled", "x + f(LN(x))/√S", "a final LN", "the manual",
                                            {{"grad_last", -0.5}, {"norm_input", 0}, {"update_sgd", 0}});
  with_threads(0, [&] {
    const DepthLaws measured = measure_depth_laws({.schemes = {scaled}, .depths = {6, 12, 24}, .seeds = 4});
    for (const Law& law : measured.laws) {
      if (!law.expected) continue;
      fmt::print("{} {}: {}\n", name_of(law.quantity), law.fit.reading(), law.fails() ? "FAILS" : "holds");
    }

    const Transformer model({.encoder_layers = 6, .decoder_layers = 6, .vocab_size = 16}, scaled);
    Learner learner(model, model.initial_weights<float>(Key(1)), {.schedule = {.peak = 2e-3, .warmup = 20}});
    for (Index step = 1; step <= 150; ++step) {
      const StepResult result = learner.step(reversal_batch(16, 16, 6, Key(step)), step);
      if (step == 1 || step % 50 == 0) fmt::print("update {}: loss {:.2f}\n", step, result.loss());
    }

    save_weights("scaled.safetensors", learner.weights(), {{"scheme", scaled.name}});
    const Weights<float> loaded = load_weights<float>("scaled.safetensors", model.layout());
    const Batch fresh = reversal_batch(16, 200, 6, Key(0));
    const double loss = held_out_loss(model, loaded, fresh);
    const bool same = loss == held_out_loss(model, learner.weights(), fresh);
    fmt::print("loaded again: held-out loss {:.2f}, {}\n", loss, same ? "the same" : "DIFFERENT");
  });
}
