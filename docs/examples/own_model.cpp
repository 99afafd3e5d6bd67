#include <deepnet/deepnet.hpp>
#include <deepnet/models/layers/feed_forward.hpp>
#include <deepnet/models/layers/output.hpp>

using namespace deepnet;

constexpr Index kBlocks = 100, kWords = 32, kDim = 32;

// A network with no attention: 100 blocks of x ← LN(αx + FFN(x)), which learn to square a number modulo 32.
void train_and_print() {
  const auto layout = std::make_shared<Layout>();
  const Embedding embed({*layout, "embed"}, kWords, kDim);
  const float alpha = std::pow(2.0F * kBlocks, 0.25F);
  std::vector<std::pair<FeedForward, Norm>> blocks;
  for (Index i = 0; i < kBlocks; ++i) {
    const LayerBuilder block{.layout = *layout, .name = fmt::format("blocks.{}", i), .sublayer = i};
    const FeedForward ffn(block.child("ffn"),
                          {.dim = kDim, .ffn_dim = 64, .gain = std::pow(8.0 * kBlocks, -0.25)});
    blocks.emplace_back(ffn, Norm::add(block.child("norm"), NormKind::layer, kDim));
  }
  const Output output({*layout, "output"}, kWords, kDim);

  std::vector<Token> numbers(kWords), squares(kWords), positions(kWords, 0);
  for (Token n = 0; n < kWords; ++n) {
    numbers[n] = n;
    squares[n] = n * n % kWords;
  }
  Weights<float> weights(layout);
  weights.initialise(Key(1));
  Gradients<float> gradients(layout);
  Optimizer<float> optimizer(layout, {});
  for (Index step = 1; step <= 50; ++step) {
    gradients.sum_over(1, [&](Index /*shard*/, Tape<float>& tape, GradientSink<float>& sink) {
      const Pass<float> pass{.tape = tape, .weights = weights, .sink = &sink};
      Var<float> x = embed(numbers, positions, pass);
      for (const auto& [ffn, norm] : blocks) x = norm(alpha * x + ffn(x, pass), pass);
      const Var<float> loss = output.loss(x, squares, pass, {.tokens = kWords});
      tape.backward(loss);
      if (step == 1 || step % 25 == 0) fmt::print("update {}: loss {:.2f}\n", step, loss.item());
    });
    if (!optimizer.update(weights, gradients, step, 1e-3)) fail("the gradient is not finite");
  }

  // Each tensor knows its block, from the builder, and its role.
  for (Index i = 0; i < length(layout->tensors()); ++i) {
    const TensorInfo& tensor = layout->tensors()[i];
    if (tensor.role != Role::ffn_out || tensor.sublayer % 11 != 0) continue;
    fmt::print("block {:2}: gradient of fc2 {:.4f}\n", tensor.sublayer, gradients.norm(i));
  }
}

int main() {
  with_threads(0, [] { train_and_print(); });
}
