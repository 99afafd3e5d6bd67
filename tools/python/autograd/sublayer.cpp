// What a scheme's function can do with its f.

#include <cmath>

#include "tools/python/autograd/function_call.hpp"

namespace deepnet::python {
namespace {

NormKind parse_kind(const std::string& word) {
  require<UsageError>(word == "layer" || word == "rms", "norm must be layer or rms, not '{}'", word);
  return word == "rms" ? NormKind::rms : NormKind::layer;
}

Tensor parameter(const SublayerHandle& f, const std::string& name, double start,
                 const std::vector<Index>& shape, double deviation) {
  const auto is_plain = [](unsigned char letter) {
    return letter < 128 && (std::isalnum(letter) != 0 || letter == '_');
  };
  require<UsageError>(!name.empty() && std::ranges::all_of(name, is_plain),
                      "a parameter's name has ASCII letters, digits and _; '{:.60}' does not", name);
  require<UsageError>(std::isfinite(start) && std::isfinite(deviation) && deviation >= 0,
                      "the parameter {} needs a finite start, and a finite deviation of at least 0", name);
  const Shape extents = shape.empty() ? Shape{1} : shape_from(shape);
  require<UsageError>(extents.size() > 0, "the parameter {} would be empty", name);
  return f.call->parameter({.name = name, .shape = extents, .mean = start, .deviation = deviation});
}

std::variant<double, Tensor> draw(const SublayerHandle& f, const std::string& each) {
  if (each == "batch") return f.call->random();
  require<UsageError>(each == "sentence" || each == "token" || each == "feature",
                      "each must be batch, sentence, token or feature, not '{:.40}'", each);
  return f.call->random(each == "sentence" ? Each::sentence : each == "token" ? Each::token : Each::feature);
}

void bind_facts(nb::class_<SublayerHandle>& f) {
  const auto fact = [&](const char* name, auto read, const char* doc) {
    f.def_prop_ro(
        name, [read](const SublayerHandle& handle) { return read(handle.call->script()); }, doc);
  };
  fact(
      "stack", [](const Script& s) { return name_of(s.place.stack); }, "'encoder' or 'decoder'.");
  fact(
      "block", [](const Script& s) { return name_of(s.place.block); },
      "'self_attn', 'encoder_attn' or 'ffn'.");
  fact(
      "layer", [](const Script& s) { return s.place.layer; }, "This layer's number in its stack, from 0.");
  fact(
      "layers", [](const Script& s) { return s.layers; }, "The layers of this stack, L.");
  fact(
      "sublayers", [](const Script& s) { return s.sublayers; }, "The sublayers of this stack, S.");
  fact(
      "encoder_layers", [](const Script& s) { return s.encoder_layers; }, "The encoder's layers, N.");
  fact(
      "decoder_layers", [](const Script& s) { return s.decoder_layers; }, "The decoder's layers, M.");
  fact(
      "dim", [](const Script& s) { return s.dim; }, "The model's width.");
}

void bind_choices(nb::class_<SublayerHandle>& f) {
  const auto choice = [&](const char* name, double Choices::*field, const char* doc) {
    const auto get = [field](const SublayerHandle& handle) { return handle.call->choices.*field; };
    const auto set = [field, name](const SublayerHandle& handle, double value) {
      handle.call->check();
      require<UsageError>(std::isfinite(value) && value >= 0, "{} must be finite and at least 0, not {}",
                          name, value);
      handle.call->choices.*field = value;
    };
    f.def_prop_rw(name, get, set, doc);
  };
  choice("init_gain", &Choices::init_gain,
         "Set it to scale the initial deviation of V, O, fc1 and fc2, as β does.");
  choice("layer_lr_scale", &Choices::layer_lr_scale,
         "Set it to scale the learning rate of this sublayer's tensors.");
  choice("norm_lr_scale", &Choices::norm_lr_scale, "Set it to scale the rate of its norms further.");
  choice("eps_scale", &Choices::eps_scale, "Set it to scale Adam's epsilon for its tensors.");
}

}  // namespace

void bind_sublayer(nb::module_& module) {
  nb::class_<SublayerHandle> f(
      module, "Sublayer",
      "The f of a scheme's function: attention or the feed-forward network, and its place.");
  f.def(
       "__call__", [](const SublayerHandle& f, const Tensor& x) { return f.call->call_f(x); }, "x"_a,
       "f(x). Call it once.")
      .def(
          "norm",
          [](const SublayerHandle& f, const Tensor& x, const std::string& kind) {
            return f.call->norm(x, parse_kind(kind));
          },
          "x"_a, "kind"_a = "layer",
          "LayerNorm, or with kind='rms' RMSNorm. Each call in the function has gains of its own.")
      .def("parameter", parameter, "name"_a, "start"_a = 0.0, "shape"_a = nb::tuple(), "deviation"_a = 0.0,
           "A learned tensor of this sublayer, by default one number. It starts at `start`, plus normal "
           "noise.")
      .def_prop_ro(
          "layer_input", [](const SublayerHandle& f) { return f.call->layer_input(); },
          "What entered the first sublayer of this layer.")
      .def_prop_ro(
          "earlier", [](const SublayerHandle& f) { return f.call->earlier(); },
          "The stack's input, and then the output of each layer before this one.")
      .def(
          "weighted_sum",
          [](const SublayerHandle& f, const Tensor& weights, const std::vector<Tensor>& terms) {
            return f.call->weighted_sum(weights, terms);
          },
          "weights"_a, "terms"_a, "The sum of weights[i] * terms[i], in one op. Each term has x's shape.")
      .def_prop_ro(
          "training", [](const SublayerHandle& f) { return f.call->training(); },
          "True in an update or a probe, and False in a validation or a translation.")
      .def("random", draw, "each"_a = "batch",
           "While training, a draw from [0, 1): a float for the 'batch', or a tensor with a row for each "
           "token that has a number for each 'sentence', 'token' or 'feature'. A recomputed or resumed "
           "update draws the same.")
      .def_prop_ro(
          "updates", [](const SublayerHandle& f) { return f.call->updates(); },
          "The updates that the weights have had, t.");
  bind_facts(f);
  bind_choices(f);
}

}  // namespace deepnet::python
