#include <deepnet/deepnet.hpp>
#include <vector>

using namespace deepnet;

int main() {
  constexpr int kLayers = 400;
  for (const int span : {0, 1, 20}) {
    Tape<float> tape;
    const Var<float> w = tape.variable({64, 64}, std::vector<float>(64 * 64));
    Var<float> x = tape.variable({256, 64}, std::vector<float>(256 * 64));
    Draws draws{Key(1)};
    draws.normal(w.value(), 0.01);
    draws.normal(x.value(), 1);

    Index peak = 0;
    int layers_run = 0;
    const auto block = [&, w](Var<float> h) {
      for (int i = 0; i < std::max(span, 1); ++i, ++layers_run) h = h + linear(tanh(linear(h, w)), w);
      peak = std::max(peak, tape.bytes());
      return h;
    };
    for (int layer = 0; layer < kLayers; layer += std::max(span, 1))
      x = span == 0 ? block(x) : checkpoint(x, block);
    tape.backward(mean(x));
    fmt::print("span {:2}: {:3} MiB, {} layers run, dw[0] = {}\n", span, peak >> 20, layers_run, w.grad()[0]);
  }
}
