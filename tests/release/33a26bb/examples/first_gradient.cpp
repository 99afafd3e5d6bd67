#include <deepnet/deepnet.hpp>

int main() {
  deepnet::Tape<double> tape;
  deepnet::Graphviz graph;
  tape.trace(&graph);

  const auto x = tape.variable({3}, {1, 2, 3});
  const auto w = tape.variable({}, {0.5});
  const auto loss = sum(w * x * x);
  tape.backward(loss);

  fmt::print("// loss {}, dx {} {} {}, dw {}\n", loss.item(), x.grad()[0], x.grad()[1], x.grad()[2],
             w.grad()[0]);
  fmt::print("{}", graph.dot());
}
