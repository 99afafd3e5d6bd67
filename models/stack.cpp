#include "models/stack.hpp"

#include "engine/checkpoint.hpp"
#include "models/sublayer_run.hpp"
#include "ops/streams.hpp"

namespace deepnet::detail {
namespace {

SelfAttention::Mask mask_of(Stack stack) {
  return stack == Stack::decoder ? SelfAttention::Mask::causal : SelfAttention::Mask::none;
}

}  // namespace

LayerStack::LayerStack(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth)
    : name_(fmt::format("the {} of the scheme {}", name_of(depth.stack), scheme.name)),
      plan_(scheme.plan(depth)),
      layers_before_(depth.stack == Stack::decoder ? depth.model.encoder_layers : 0) {
  const auto count = static_cast<Index>(depth.layers());
  require_within("a scheme's streams", plan_.streams, 1, 1024);
  layers_.reserve(count);
  for (Index number = 0; number < count; ++number)
    layers_.push_back(build_layer(layout, places, scheme, depth, number));
  const LayerBuilder stack = builder_for(layout, depth.model, name_of(depth.stack));
  final_norm_ = Norm::add(stack.child("layer_norm"), plan_.final_norm, depth.model.dim);
}

LayerStack::Layer LayerStack::build_layer(Layout& layout, std::vector<Place>& places, const Scheme& scheme,
                                          const Depth& depth, Index number) {
  Parameter shared;
  // The scheme goes first, because it sets f's gains and factors in the Site.
  const auto wire = [&](Block block, auto build_f) {
    const Index sublayer = length(places);
    places.push_back({depth.stack, number, block});
    Site site(layout, depth, plan_, places.back(), sublayer, shared);
    std::unique_ptr<Wiring> wiring = scheme.wire(site);
    reads_updates_ = reads_updates_ || site.reads_updates;
    if (site.fingerprint) fingerprint_ = fingerprint_.value_or(0) + *site.fingerprint;
    const auto f = build_f(site.builder().child(name_of(block)), site);
    return Wired<std::remove_const_t<decltype(f)>>{sublayer, std::move(wiring), f};
  };

  auto self_attention = wire(Block::self_attention, [&](const LayerBuilder& builder, const Site& site) {
    return SelfAttention(builder, attention_at(site), mask_of(depth.stack));
  });
  std::optional<Wired<CrossAttention>> cross_attention;
  if (layers_before_ > 0) {
    cross_attention = wire(Block::cross_attention, [](const LayerBuilder& builder, const Site& site) {
      return CrossAttention(builder, attention_at(site));
    });
  }
  auto feed_forward = wire(Block::feed_forward, [](const LayerBuilder& builder, const Site& site) {
    return FeedForward(builder, feed_forward_at(site));
  });
  return {std::move(self_attention), std::move(cross_attention), std::move(feed_forward), shared};
}

template <Real T>
Var<T> LayerStack::run_layer(Index number, Var<T> x, const Context<T>& context) const {
  const Pass<T>& pass = context.pass;
  const Layer& layer = layers_[number];
  const Var<T> layer_input = x;
  const Var<T> shared = pass[layer.shared];
  // x ← the scheme's connect(x, f)
  const auto connect = [&](const auto& wired, auto f) {
    SublayerRun<T, decltype(f)> sublayer(wired.sublayer, f, context, layer_input, shared);
    const Var<T> y = wired.wiring->connect(x, sublayer);
    if (!sublayer.joined()) warn_of_plain_sum();
    sublayer.observe(x, y);
    x = y;
  };

  const auto& self = layer.self_attention;
  connect(self, [&](Var<T> h, RunningMean* entropy) {
    return self.f(h, context.sentences, pass, context.rotation, context.cache(self.sublayer), entropy);
  });
  if (layer.cross_attention) {
    const auto& cross = *layer.cross_attention;
    connect(cross, [&](Var<T> h, RunningMean* entropy) {
      return cross.f(h, context.sentences, context.memory, context.memory_sentences, pass,
                     context.cache(cross.sublayer), entropy);
    });
  }
  connect(layer.feed_forward,
          [&](Var<T> h, RunningMean* /*entropy*/) { return layer.feed_forward.f(h, pass); });
  return x;
}

template <Real T>
Var<T> LayerStack::run_layers(Range numbers, Var<T> x, const Context<T>& context) const {
  for (Index number = numbers.first; number < numbers.last; ++number) {
    if (!context.pass.skipped_layers.contains(layers_before_ + number)) x = run_layer(number, x, context);
  }
  return x;
}

template <Real T>
Var<T> LayerStack::operator()(Var<T> x, const Context<T>& context) const {
  Tape<T>& tape = x.tape();
  const Index depth = length(layers_);
  const Index span = context.pass.recompute;
  const Shape shape = x.shape();
  if (plan_.streams > 1) x = copy_to_streams(x, plan_.streams);
  if (!tape.recording()) {
    // Nothing is needed later, so every layer works in the same memory.
    for (Index number = 0; number < depth; ++number) {
      const Scope<T> layer(tape);
      const Var<T> y = run_layers({number, number + 1}, x, context);
      if (y.value().data() != x.value().data()) std::ranges::copy(y.value(), x.value().begin());
    }
  } else if (span > 0) {
    for (Index first = 0; first < depth; first += span) {
      const Range layers{first, std::min(first + span, depth)};
      x = checkpoint(x,
                     [this, layers, &context](Var<T> input) { return run_layers(layers, input, context); });
    }
  } else {
    x = run_layers({0, depth}, x, context);
  }
  const Var<T> output = leave(x, context.pass);
  require(output.shape() == shape,
          "{} turns {} into {}; with several streams, its leave() must make one of them", name_, shape,
          output.shape());
  return output;
}

const Wiring& LayerStack::wiring_at(Place place) const {
  const Layer& layer = layers_.at(place.layer);
  if (place.block == Block::self_attention) return *layer.self_attention.wiring;
  return place.block == Block::cross_attention ? *layer.cross_attention.value().wiring
                                               : *layer.feed_forward.wiring;
}

void LayerStack::warn_of_plain_sum() const {
  if (warned_.exchange(true)) return;
  const std::string warning = fmt::format(
      "deepnet: warning: {} joins f(x) to the stream without f.add or f.add_norm, so it has no residual "
      "dropout and no branch figures; write f.add(1, x, f(x)) for x + f(x)\n",
      name_);
  std::fputs(warning.c_str(), stderr);
}

template Var<float> LayerStack::operator()(Var<float>, const Context<float>&) const;
template Var<double> LayerStack::operator()(Var<double>, const Context<double>&) const;

}  // namespace deepnet::detail
