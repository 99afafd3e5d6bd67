#pragma once

// One call of a scheme's Python function, for one sublayer.

#include <thread>

#include "models/scheme.hpp"
#include "tools/python/autograd/tensor.hpp"

namespace deepnet::python {

struct Function {
  std::string name;  ///< of its scheme
  nb::object callable;
};

/// What the function may set on f.
struct Choices {
  double init_gain = 1;
  double layer_lr_scale = 1;
  double norm_lr_scale = 1;
  double eps_scale = 1;
};

/// One sublayer's place, and what its dry run showed.
struct Script {
  Script(std::shared_ptr<const Function> function, const Depth& depth, Place place)
      : function(std::move(function)),
        place(place),
        dim(depth.model.dim),
        encoder_layers(depth.model.encoder_layers),
        decoder_layers(depth.model.decoder_layers),
        layers(static_cast<Index>(depth.layers())),
        sublayers(static_cast<Index>(depth.sublayers())) {}

  std::shared_ptr<const Function> function;
  Place place;
  Index dim, encoder_layers, decoder_layers, layers, sublayers;

  Choices choices;
  double skip_scale = 1;
  bool reads_updates = false;
  bool reads_earlier = false;
  bool reads_training = false;
  bool normalises_stream = false;  ///< a norm follows the sum
  std::vector<Norm> norms;         ///< in the order of the calls
  std::vector<TensorInfo> tensors;
  std::vector<Parameter> parameters;  ///< for each of `tensors`
};

/// One call of the function. Once it is over, the Vars that its tensors name may be gone.
class FunctionCall final : public Owner, public std::enable_shared_from_this<FunctionCall> {
 public:
  /// In a dry run, `draft` is `script`, and is filled in.
  template <Real T>
  static Var<T> run(const Script& script, Script* draft, Var<T> x, Sublayer<T>& f);

  FunctionCall(const Script& script, Script* draft, std::variant<Sublayer<float>*, Sublayer<double>*> f,
               const Shape& shape)
      : script_(script), draft_(draft), f_(f), shape_(shape) {}

  void check() const override;
  std::optional<Shape> stream_shape() const override { return shape_; }
  AnyVar join(const Term& skip, const Term& branch) override { return join({}, skip, branch); }

  const Script& script() const {
    check();
    return script_;
  }
  Choices choices;

  Tensor call_f(const Tensor& x);
  Tensor norm(const Tensor& x, NormKind kind);
  Tensor parameter(const TensorInfo& wanted);
  Tensor layer_input();
  std::vector<Tensor> earlier();
  Tensor weighted_sum(const Tensor& weights, const std::vector<Tensor>& terms);
  Index updates() const;
  bool training() const;
  /// Each call draws anew: one number for the whole batch, or one for `each`.
  double random();
  Tensor random(Each each);

 private:
  std::string name() const { return "the scheme " + script_.function->name; }
  Tensor tensor(const AnyVar& var, bool from_f = false) {
    return {.owner = shared_from_this(), .term = {var}, .from_f = from_f};
  }
  Key next_key();
  void require_stream(const Tensor& x, const char* what) const;
  AnyVar join(const Norm& norm, const Term& skip, const Term& branch);
  AnyVar result_of(const Tensor& x);

  const Script& script_;
  Script* draft_;
  std::variant<Sublayer<float>*, Sublayer<double>*> f_;
  Shape shape_;
  std::thread::id thread_ = std::this_thread::get_id();
  bool over_ = false;
  bool called_f_ = false;
  bool joined_ = false;
  Index norms_used_ = 0;
  Index draws_ = 0;
  std::map<std::string, AnyVar> used_;  // a parameter may go on the tape only once
};

/// What the function knows as f.
struct SublayerHandle {
  std::shared_ptr<FunctionCall> call;
};

}  // namespace deepnet::python
