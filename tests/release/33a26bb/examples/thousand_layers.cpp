#include <cmath>
#include <deepnet/deepnet.hpp>

using namespace deepnet;

/// Backward calls this at every sublayer, the last first.
struct Printer : Observer<float> {
  explicit Printer(const Transformer& model) : places(model.places()) {}
  void see(const Observation<float>& seen) override {
    const Place& place = places[seen.sublayer];
    if (place.block != Block::feed_forward || (place.layer + 1) % 125 != 0) return;
    double squares = 0;
    for (const double g : seen.output_grad) squares += g * g;
    fmt::print("{} layer {:3}: {:.3f}\n", name_of(place.stack), place.layer, std::sqrt(squares));
  }
  const std::vector<Place>& places;
};

int main() {
  const Transformer model({.scheme = "deepnorm", .encoder_layers = 500, .decoder_layers = 500});
  const Batch batch{.source = {{7, 4, 21, kEos}, {9, 5, kEos}}, .target = {{21, 4, 7, kEos}, {5, 9, kEos}}};

  with_threads(0, [&] {
    Weights<float> weights = model.initial_weights<float>(Key(1));
    Gradients<float> gradients(model.layout());
    Optimizer<float> optimizer(model.layout(), {});
    Printer printer(model);
    for (Index step = 1; step <= 3; ++step) {
      gradients.sum_over(1, [&](Index /*shard*/, Tape<float>& tape, GradientSink<float>& sink) {
        const Pass<float> pass{.tape = tape,
                               .weights = weights,
                               .sink = &sink,
                               .observer = step == 1 ? &printer : nullptr,
                               .recompute = 1};
        const Var<float> loss = model.loss(pass, batch);
        tape.backward(loss);
        fmt::print("update {}: loss {:.2f}\n", step, loss.item());
      });
      if (!optimizer.update(weights, gradients, step, 1e-5)) fail("the gradient is not finite");
    }
  });
}
