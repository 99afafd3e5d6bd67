// Post-Norm small enough to follow by hand: x ← N(αx + f(x)) in the plane, where N makes a vector's length 1.

#include "tools/config/command.hpp"

#include "ops/elementary.hpp"
#include "tools/io/table.hpp"

namespace deepnet::tools {
namespace {

using Arrow = std::array<double, 2>;

Arrow arrow_of(View<const double> x, double factor = 1) { return {factor * x[0] + 0.0, factor * x[1] + 0.0}; }
double length_of(Arrow x) { return std::hypot(x[0], x[1]); }

struct PlaneLayer {
  Var<double> input, to_skip, to_branch, branch, sum, output;
};

class PlaneCommand final : public Command {
  About about() const override {
    return {"plane", "Follow the gradient through a Post-Norm layer of width 2, and through a stack of them",
            "deepnet plane --branch 0,0.75 --alpha 4 --elsewhere"};
  }
  Settings settings() override {
    return {{"branch", free_text(branch_text_), "f(x) where x is (1, 0). For any other x, it turns with x"},
            {"alpha", &alpha_, "The weight of the skip path"},
            {"elsewhere", &elsewhere_,
             "The branch has the same value, but sends its gradient elsewhere, as cross-attention does"},
            {"layers", &layers_, "The layers of the stack"},
            json_switch()};
  }

  /// Runs forward from (1, 0), and backward from a gradient of length 1 at right angles to the last input.
  std::vector<PlaneLayer> run_stack(Tape<double>& tape, Index depth) const {
    const Var<double> f = tape.variable({2, 2}, {branch_[0], branch_[1], -branch_[1], branch_[0]});
    std::vector<PlaneLayer> layers(depth);
    Var<double> x = tape.variable({1, 2}, {1, 0});
    for (PlaneLayer& layer : layers) {
      layer.input = x;
      layer.to_skip = 1.0 * x;
      layer.to_branch = elsewhere_ ? tape.variable({1, 2}, {x.value()[0], x.value()[1]}) : 1.0 * x;
      layer.branch = matmul(layer.to_branch, f);
      layer.sum = alpha_ * layer.to_skip + layer.branch;
      x = layer.output = layer.sum / sqrt(sum(layer.sum * layer.sum));
      for (const Var<double>& part : {layer.to_skip, layer.to_branch, layer.sum, layer.output})
        part.keep_grad();
    }
    const Arrow last = arrow_of(layers.back().input.value());
    tape.backward(sum(x * tape.variable({1, 2}, {-last[1], last[0]})));
    return layers;
  }

  Outcome run(const Flags& /*flags*/, Caller& /*caller*/) override {
    branch_ = real_list("branch", branch_text_);
    require<UsageError>(branch_.size() == 2, "branch takes two numbers, as in 0,0.75");
    for (const double part : branch_) require_within("each number of branch", part, -1e6, 1e6);
    require_within("alpha", alpha_, 0.0, 1e6);
    require_within("layers", layers_, 1, 10'000);
    const double size = length_of({alpha_ + branch_[0], branch_[1]});
    require<UsageError>(size > 1e-6, "this branch cancels the skip path, and a sum of 0 has no direction");

    Tape<double> one_tape, stack_tape;
    const PlaneLayer one = run_stack(one_tape, 1).front();
    const std::vector<std::tuple<const char*, const char*, Arrow>> steps{
        {"input", "x", arrow_of(one.input.value())},
        {"skip", "the skip path, αx", arrow_of(one.input.value(), alpha_)},
        {"branch", "the branch, f(x)", arrow_of(one.branch.value())},
        {"sum", "their sum, z", arrow_of(one.sum.value())},
        {"output", "the output, z/‖z‖", arrow_of(one.output.value())},
        {"gradient", "the gradient at the output", arrow_of(one.output.grad())},
        {"projected", "less its part along z", arrow_of(one.sum.grad(), size)},
        {"divided", "divided by ‖z‖", arrow_of(one.sum.grad())},
        {"by_skip", "through the skip path", arrow_of(one.to_skip.grad())},
        {"by_branch", elsewhere_ ? "through the branch, and away" : "through the branch",
         arrow_of(one.to_branch.grad())},
        {"passed", "the gradient at x", arrow_of(one.input.grad())}};

    Json json{{"kind", "plane"}, {"format_version", 1}};
    Table table("lrr", {"one layer", "vector", "length"});
    for (const auto& [key, name, arrow] : steps) {
      json["steps"][key] = {{"name", name}, {"vector", arrow}, {"length", length_of(arrow)}};
      table.add({name, fmt::format("({:.3f}, {:.3f})", arrow[0], arrow[1]), fixed(length_of(arrow), 3)});
    }
    for (const PlaneLayer& layer : run_stack(stack_tape, layers_))
      json["gradients"].push_back(length_of(arrow_of(layer.input.grad())));
    return {json, table.text() + fmt::format("{} such layers pass on {:.3g} of the gradient.\n", layers_,
                                             json["gradients"][0].get<double>())};
  }

  std::string branch_text_ = "0,0.75";
  std::vector<double> branch_;
  double alpha_ = 1;
  bool elsewhere_ = false;
  Index layers_ = 50;
};

}  // namespace

std::unique_ptr<Command> plane_command() { return std::make_unique<PlaneCommand>(); }

}  // namespace deepnet::tools
