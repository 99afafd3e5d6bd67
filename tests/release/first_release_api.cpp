// Written against release 33a26bb, with what has since been deprecated, moved or given a namesake.

#include <deepnet/deepnet.hpp>

using namespace deepnet;

// A program's own classes, which must not become ambiguous.
struct Linear {};
struct FeedForward {};
struct Embedding {};
struct Output {};
struct Learner {};
struct Law {};
struct Precision {};
const int probe = sizeof(Linear) + sizeof(FeedForward) + sizeof(Embedding) + sizeof(Output) +
                  sizeof(Learner) + sizeof(Law) + sizeof(Precision);

struct Sink : GradientSink<double> {
  void add(Parameter /*parameter*/, View<const double> gradient) override { sum += gradient[0]; }
  const double* buffer() const override { return &sum; }
  double sum = 0;
};

int main() {
  const auto layout = std::make_shared<Layout>();
  const Norm norm{NormKind::rms, layout->add({{"gain", {1}, 2, 0, 0}})};
  Weights<double> weights(layout);
  weights.initialise(Key(probe));

  Tape<double> tape;
  Sink sink;
  const Pass<double> pass{tape, weights, &sink, nullptr, {}, 0, Range{0, 0}};
  double three = 3;
  const Var<double> x = tape.borrow("x", {&three, {1}}, nullptr);
  tape.backward(sum(x * pass[norm.gain]));
  fmt::print("gradient {}, hint {}\n", sink.sum, x.final_gradient() != nullptr);
}
