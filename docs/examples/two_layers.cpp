// The lesson's first example: two layers x ← N(αx + f(x)) in the plane, where N makes a vector's length 1.
#include <deepnet/deepnet.hpp>

using Vector = deepnet::Var<double>;

/// If `reads_stream` is false, each branch has the same value, but it comes from elsewhere.
void show(const char* title, double alpha, bool reads_stream) {
  deepnet::Tape<double> tape;
  const Vector turn = tape.variable({2, 2}, {0, 0.75, -0.75, 0});  // f: a quarter turn, times ¾
  std::vector<Vector> stream{tape.variable({1, 2}, {1, 0})};
  for (int layer = 0; layer < 2; ++layer) {
    const Vector x = stream.back();
    const Vector copy = tape.variable({1, 2}, {x.value()[0], x.value()[1]});  // no gradient gets from it to x
    const Vector z = alpha * x + matmul(reads_stream ? x : copy, turn);
    stream.push_back(z / sqrt(sum(z * z)));
    stream.back().keep_grad();
  }
  tape.backward(sum(slice(stream.back(), 1, 0, 1)));  // the loss is the first coordinate

  fmt::print("{}\n", title);
  std::vector<double> lengths;
  for (const Vector& x : stream) {
    lengths.push_back(std::hypot(x.grad()[0], x.grad()[1]));
    fmt::print("  x{} = ({:.3f}, {:.3f}) has a gradient of length {:.3f}\n", lengths.size() - 1, x.value()[0],
               x.value()[1], lengths.back());
  }
  fmt::print("  so the first layer passes on {:.3f} of its gradient\n", lengths[0] / lengths[1]);
}

int main() {
  show("The branch reads the stream:", 1, true);
  show("The branch comes from elsewhere:", 1, false);
  show("The same, with a skip path of weight 4:", 4, false);
}
