#include "models/stack.hpp"

#include "engine/checkpoint.hpp"

namespace deepnet::detail {

/// The Sublayer that a scheme is handed. It notes what passes through, for the observer.
template <Real T>
class LayerStack::Running final : public Sublayer<T> {
 public:
  Running(const LayerStack& stack, const Unit& unit, const Context<T>& context, Var<T> layer_input,
          Var<T> shared)
      : stack_(stack), unit_(unit), context_(context), layer_input_(layer_input), shared_(shared) {}

  Var<T> operator()(Var<T> x) override { return unit_.branch(x, context_); }
  Var<T> norm(const Norm& norm, Var<T> x) override { return normalise(norm, {.branch = x}); }
  Var<T> add(double skip_scale, Var<T> skip, Var<T> branch, double branch_scale) override {
    return residual(join(skip_scale, skip, branch, branch_scale));
  }
  Var<T> add_norm(const Norm& norm, double skip_scale, Var<T> skip, Var<T> branch,
                  double branch_scale) override {
    const ResidualSum<T> sum = join(skip_scale, skip, branch, branch_scale);
    return norm ? normalise(norm, sum) : residual(sum);
  }
  Var<T> parameter(Parameter parameter) override { return context_.pass[parameter]; }
  Var<T> shared() const override { return shared_; }
  Var<T> layer_input() const override { return layer_input_; }

  Var<T> connect(Var<T> x) {
    const Var<T> y = unit_.wiring->connect(x, *this);
    if (!joined_) stack_.warn_of_plain_sum();
    if (!observed()) return y;
    seen_.sublayer = unit_.sublayer;
    seen_.layer_input = layer_input_.value();
    seen_.input = x.value();
    seen_.output = y.value();
    x.tape().on_backward("observe", [observer = context_.pass.observer, seen = seen_, y] {
      Observation<T> complete = seen;
      complete.output_grad = y.grad();
      observer->see(complete);
    });
    return y;
  }

 private:
  bool observed() const { return context_.pass.observer != nullptr && context_.pass.tape.recording(); }

  ResidualSum<T> join(double skip_scale, Var<T> skip, Var<T> branch, double branch_scale) {
    joined_ = true;
    seen_.skip = skip.value();
    seen_.branch = branch.value();
    seen_.skip_scale = skip_scale;
    seen_.branch_scale = branch_scale;
    return {skip, branch, skip_scale, branch_scale, context_.dropout(unit_.sublayer)};
  }
  Var<T> normalise(const Norm& norm, const ResidualSum<T>& sum) {
    return context_.normalise(norm, sum, norm && observed() ? &seen_.norm_input_squares.emplace() : nullptr);
  }

  const LayerStack& stack_;
  const Unit& unit_;
  const Context<T>& context_;
  Var<T> layer_input_;
  Var<T> shared_;
  Observation<T> seen_;
  bool joined_ = false;
};

LayerStack::LayerStack(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth)
    : name_(fmt::format("the {} of the scheme {}", name_of(depth.stack), scheme.name)),
      plan_(scheme.plan(depth)),
      layers_before_(depth.stack == Stack::decoder ? depth.model.encoder_layers : 0),
      layers_(static_cast<std::size_t>(depth.layers())) {
  for (Index number = 0; number < length(layers_); ++number) {
    Layer& layer = layers_[number];
    for (const Block block : {Block::self_attention, Block::cross_attention, Block::feed_forward}) {
      if (block == Block::cross_attention && layers_before_ == 0) continue;
      const Index sublayer = length(places);
      places.push_back({depth.stack, number, block});
      Site site(layout, depth, plan_, places.back(), sublayer, layer.shared);
      std::unique_ptr<Wiring> wiring = scheme.wire(site);  // first, because it sets the branch's gains
      layer.units.push_back({sublayer, std::move(wiring), Branch(layout, site, sublayer)});
    }
  }
  if (plan_.final_norm) {
    final_norm_ = add_norm(layout, std::string(name_of(depth.stack)) + ".layer_norm", *plan_.final_norm,
                           depth.model.dim, -1);
  }
}

void LayerStack::warn_of_plain_sum() const {
  if (warned_.exchange(true)) return;
  const std::string warning = fmt::format(
      "deepnet: warning: {} joins f(x) to the stream without f.add or f.add_norm, so it has no residual "
      "dropout and no branch figures; write f.add(1, x, f(x)) for x + f(x)\n",
      name_);
  std::fputs(warning.c_str(), stderr);
}

template <Real T>
Var<T> LayerStack::run(Range layers, Var<T> x, const Context<T>& context) const {
  for (Index number = layers.first; number < layers.last; ++number) {
    if (context.pass.skipped_layers.contains(layers_before_ + number)) continue;
    const Var<T> layer_input = x;
    const Var<T> shared = context.pass[layers_[number].shared];
    for (const Unit& unit : layers_[number].units)
      x = Running<T>(*this, unit, context, layer_input, shared).connect(x);
  }
  return x;
}

template <Real T>
Var<T> LayerStack::operator()(Var<T> x, const Context<T>& context) const {
  Tape<T>& tape = x.tape();
  const Index depth = length(layers_);
  const Index span = context.pass.recompute;
  if (!tape.recording()) {  // nothing is needed later, so every layer works in the same memory
    for (Index number = 0; number < depth; ++number) {
      const Scope<T> layer(tape);
      const Var<T> y = run({number, number + 1}, x, context);
      if (y.value().data() != x.value().data()) std::ranges::copy(y.value(), x.value().begin());
    }
  } else if (span > 0) {
    for (Index first = 0; first < depth; first += span) {
      const Range layers{first, std::min(first + span, depth)};
      x = checkpoint(x, [this, layers, &context](Var<T> input) { return run(layers, input, context); });
    }
  } else {
    x = run({0, depth}, x, context);
  }
  return context.normalise(final_norm_, {.branch = x});
}

template Var<float> LayerStack::operator()(Var<float>, const Context<float>&) const;
template Var<double> LayerStack::operator()(Var<double>, const Context<double>&) const;

}  // namespace deepnet::detail
