#pragma once

// A residual scheme decides how a sublayer f joins the stream x. It is a small class in schemes/:
//
//   static StackPlan plan(const Depth&)        its constants, its factors on the optimizer, a final norm
//   explicit Name(Site&)                       adds one sublayer's parameters, and sets f's initial gains
//   Var<T> connect(Var<T> x, Sublayer<T>& f)   the wiring
//
// With several streams, x holds them side by side, and each starts as a copy of the stack's input. The class
// then also says how they become the stack's output:
//
//   Var<T> leave(Var<T> x, const Norm& final_norm, const Pass<T>&)
//
// A class that reads earlier layers may also say what the stream is after the last one:
//
//   Var<T> last_mix(Var<T> x, std::span<const Var<T>> earlier, const Pass<T>&)
//
// A class that reads some of the config's scheme_options() names them, as deepnorm.cpp does in kOptions.
//
// Nothing else asks which scheme is running.

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "engine/division.hpp"
#include "models/layers/norm.hpp"
#include "models/pass.hpp"

namespace deepnet {

/// A stack, and the model around it. A layer counts once for each of the config's loops.
struct Depth {
  const ModelConfig& model;
  Stack stack;

  double encoder_layers() const {
    return static_cast<double>(model.scheme_encoder_layers.value_or(model.encoder_layers) * model.loops);
  }
  double decoder_layers() const {
    return static_cast<double>(model.scheme_decoder_layers.value_or(model.decoder_layers) * model.loops);
  }
  /// The layers of this stack that have weights of their own.
  Index own_layers() const { return stack == Stack::encoder ? model.encoder_layers : model.decoder_layers; }
  /// Whether the model has both stacks.
  bool paired() const { return model.encoder_layers > 0 && model.decoder_layers > 0; }
  /// The layers, and the sublayers, of this stack.
  double layers() const { return stack == Stack::encoder ? encoder_layers() : decoder_layers(); }
  double sublayers() const { return layers() * (paired() && stack == Stack::decoder ? 3 : 2); }
  /// Adds tensors under `name`, with the model's choice of biases and of the norms' epsilon.
  LayerBuilder builder(Layout& layout, std::string name) const {
    return {.layout = layout,
            .name = std::move(name),
            .biases = !model.no_biases,
            .norm_epsilon = model.norm_epsilon};
  }
};

/// What a scheme decides for a whole stack.
struct StackPlan {
  double alpha = 1;                      ///< the scale of the skip path
  double beta = 1;                       ///< the gain on the initial deviation of V, O, fc1 and fc2
  std::optional<NormKind> final_norm{};  ///< a norm after the last layer
  double rate_factor = 1;                ///< on the learning rate of every tensor in the layers
  double norm_rate_factor = 1;  ///< and this too, for the gain and bias of a norm from Site::add_norm
  double epsilon_factor = 1;    ///< on Adam's epsilon, for every tensor in the layers
  Index streams = 1;            ///< of the model's width
  bool has_update_bound =
      false;  ///< each sublayer is LN(αx + f(x)) with these α and β, as DeepNet's theorem assumes
  Index earlier_every = 0;  ///< Sublayer::earlier() keeps the input of every so many layers; 0 keeps none
  double branch_scale = 1;  ///< on f's output, for a scheme that has one such number a stack

  /// How many inputs that keeps in one loop of so many layers.
  Index kept_inputs(Index layers) const { return earlier_every > 0 ? divided_up(layers, earlier_every) : 0; }
};

/// A sublayer under construction.
class Site {
 public:
  Site(Layout& layout, const Depth& depth, const StackPlan& plan, Place place, Index sublayer,
       Parameter& shared)
      : depth(depth),
        plan(plan),
        place(place),
        value_gain(plan.beta),
        layout_(layout),
        sublayer_(sublayer),
        shared_(shared) {}

  Depth depth;
  /// This sublayer's copy. A scheme may change its factors, before it adds a tensor. Setting earlier_every
  /// here sets it for the stack.
  StackPlan plan;
  Place place;

  /// What a scheme may change about f.
  double value_gain;                         ///< on the initial deviation of V, O, fc1 and fc2
  double query_gain = 1;                     ///< and of Q, K and SwiGLU's gate
  std::optional<NormKind> inner_norm{};      ///< a norm before out_proj, or before fc2
  std::optional<NormKind> query_key_norm{};  ///< norms on the whole Q and K projections

  /// What a scheme may tell of itself.
  bool reads_updates = false;           ///< whether it calls Sublayer::updates()
  std::optional<double> fingerprint{};  ///< a number that differs if its arithmetic does

  /// Adds a norm called self_attn_layer_norm, encoder_attn_layer_norm or final_layer_norm, plus `suffix`.
  Norm add_norm(NormKind kind = NormKind::layer, std::string_view suffix = "");
  /// Adds a learned vector of the model's width, such as self_attn.NAME, that starts at `value`.
  Parameter add_vector(std::string_view name, double value);
  /// Adds a tensor of any shape, named as add_vector does.
  Parameter add_tensor(TensorInfo tensor);
  /// Gives the layer one learned number, which its sublayers share: see Sublayer::shared().
  void share_scalar(std::string_view name, double value);

  /// Adds tensors under this layer's name, with the plan's factors.
  LayerBuilder builder() const;

 private:
  Layout& layout_;
  Index sublayer_;
  Parameter& shared_;
};

/// What has a random number of its own.
enum class Each { sentence, token, feature };

/// A sublayer at work: call it to get f(x), and join that to the stream with add() or add_norm().
/// They apply the dropout and tell the observer of the two terms, which a plain x + f(x) does not.
template <Real T>
class Sublayer {
 public:
  virtual ~Sublayer() = default;

  /// f(x): attention or the feed-forward network.
  virtual Var<T> operator()(Var<T> x) = 0;
  /// norm(x)
  virtual Var<T> norm(const Norm& norm, Var<T> x) = 0;
  /// skip_scale·skip + branch_scale·dropout(branch). The skip may be absent.
  virtual Var<T> add(double skip_scale, Var<T> skip, Var<T> branch, double branch_scale = 1) = 0;
  /// norm(add(...)), in one pass
  virtual Var<T> add_norm(const Norm& norm, double skip_scale, Var<T> skip, Var<T> branch,
                          double branch_scale = 1) = 0;

  /// Puts one of the scheme's own parameters on the tape.
  virtual Var<T> parameter(Parameter parameter) = 0;
  /// The number from Site::share_scalar.
  virtual Var<T> shared() const = 0;
  /// What entered the first sublayer of this layer.
  virtual Var<T> layer_input() const = 0;
  /// The stack's input, and then the output of each layer before this one; or of those the first and every
  /// StackPlan::earlier_every-th. Each loop starts the list anew.
  virtual std::span<const Var<T>> earlier() const = 0;
  /// Whether this is an update or a probe, in which dropout acts, and not a validation or a search.
  virtual bool training() const = 0;
  /// Random bits of this sublayer, loop and update, which are the same in every shard and when recomputed.
  /// It is an Error unless training().
  virtual Key key() const = 0;
  /// Draws from [0, 1) under a key made from key(): [tokens, 1], or [tokens, dim] for each feature.
  virtual Var<T> uniform(Key key, Each each) const = 0;
  /// The updates that the weights have had.
  virtual Index updates() const = 0;
  /// Shows the observer each token's matrix from the old streams to the new: [tokens, streams·streams].
  virtual void note_mixing(Var<T> matrices) = 0;
};

/// A scheme's object for one sublayer, whatever its class.
class Wiring {
 public:
  virtual ~Wiring() = default;
  virtual Var<float> connect(Var<float> x, Sublayer<float>& f) const = 0;
  virtual Var<double> connect(Var<double> x, Sublayer<double>& f) const = 0;
  virtual Var<float> leave(Var<float> x, const Norm& final_norm, const Pass<float>& pass) const = 0;
  virtual Var<double> leave(Var<double> x, const Norm& final_norm, const Pass<double>& pass) const = 0;
  virtual Var<float> last_mix(Var<float> x, std::span<const Var<float>> earlier,
                              const Pass<float>& pass) const = 0;
  virtual Var<double> last_mix(Var<double> x, std::span<const Var<double>> earlier,
                               const Pass<double>& pass) const = 0;
};

template <typename Class>
class WiringOf final : public Wiring {
 public:
  template <typename... Extras>
  explicit WiringOf(Site& site, const Extras&... extras) : scheme_(site, extras...) {}
  Var<float> connect(Var<float> x, Sublayer<float>& f) const override { return scheme_.connect(x, f); }
  Var<double> connect(Var<double> x, Sublayer<double>& f) const override { return scheme_.connect(x, f); }
  Var<float> leave(Var<float> x, const Norm& final_norm, const Pass<float>& pass) const override {
    return output(x, final_norm, pass);
  }
  Var<double> leave(Var<double> x, const Norm& final_norm, const Pass<double>& pass) const override {
    return output(x, final_norm, pass);
  }
  Var<float> last_mix(Var<float> x, std::span<const Var<float>> earlier,
                      const Pass<float>& pass) const override {
    return mixed(x, earlier, pass);
  }
  Var<double> last_mix(Var<double> x, std::span<const Var<double>> earlier,
                       const Pass<double>& pass) const override {
    return mixed(x, earlier, pass);
  }

 private:
  template <Real T>
  Var<T> mixed(Var<T> x, std::span<const Var<T>> earlier, const Pass<T>& pass) const {
    if constexpr (requires { scheme_.last_mix(x, earlier, pass); }) {
      return scheme_.last_mix(x, earlier, pass);
    } else {
      return x;
    }
  }
  template <Real T>
  Var<T> output(Var<T> x, const Norm& final_norm, const Pass<T>& pass) const {
    if constexpr (requires { scheme_.leave(x, final_norm, pass); }) {
      return scheme_.leave(x, final_norm, pass);
    } else {
      return final_norm(x, pass);
    }
  }

  Class scheme_;
};

/// A row of the table of schemes.
struct Scheme {
  std::string name;
  std::string equation;
  std::string constants;  ///< in words
  std::string source;
  std::function<StackPlan(const Depth&)> plan;
  std::function<std::unique_ptr<Wiring>(Site&)> wire;
  /// What theory predicts for the slope of log(quantity) against log(depth); `deepnet verify` checks it.
  /// The keys are the names in measure/quantities.hpp.
  std::map<std::string, double> predicted_slopes;
  /// Those of ModelConfig::scheme_options() that it reads. Setting another is an error.
  std::vector<std::string> options{};

  bool takes(const std::string& option) const { return std::ranges::count(options, option) > 0; }
};

/// The row for a scheme's class.
template <typename Class>
Scheme make_scheme(std::string name, std::string equation, std::string constants, std::string source,
                   std::map<std::string, double> predicted_slopes = {}) {
  std::vector<std::string> options;
  if constexpr (requires { Class::kOptions; }) options.assign(Class::kOptions.begin(), Class::kOptions.end());
  return {std::move(name),
          std::move(equation),
          std::move(constants),
          std::move(source),
          Class::plan,
          [](Site& site) -> std::unique_ptr<Wiring> { return std::make_unique<WiringOf<Class>>(site); },
          std::move(predicted_slopes),
          std::move(options)};
}

/// The built-in schemes.
const std::vector<Scheme>& schemes();
/// The built-in scheme called `name`, or a UsageError that lists them.
const Scheme& find_scheme(std::string_view name);

/// The model under one scheme of several, without the options that are for the others.
ModelConfig under_scheme(ModelConfig model, const Scheme& scheme);

/// Throws a UsageError for a setting that is out of range, or that all of the schemes would ignore.
void validate_for(const ModelConfig& model, std::span<const Scheme> schemes);

}  // namespace deepnet
