#include <map>

#include "models/layers/attention.hpp"
#include "models/layers/feed_forward.hpp"
#include "models/layers/output.hpp"
#include "tests/models/small_models.hpp"

namespace deepnet::test {

TEST_CASE("the public layers, put together by hand, are the Transformer") {
  ModelConfig config = small_config("postnorm", {0, 1});
  config.tie_embeddings = true;
  const Transformer model(config);
  const Weights<double> theirs = busy_weights<double>(model);

  const auto layout = std::make_shared<Layout>();
  const LayerBuilder decoder{*layout, "decoder"};
  const LayerBuilder layer = decoder.child("layers.0");
  const Embedding embed(decoder.child("embed_tokens"), 9, 6);
  const FeedForward feed_forward(layer.child("ffn"), {.dim = 6, .ffn_dim = 11});
  const SelfAttention attend(layer.child("self_attn"), {.dim = 6, .heads = 2}, SelfAttention::Mask::causal);
  const Norm first = Norm::add(layer.child("self_attn_layer_norm"), NormKind::layer, 6);
  const Norm second = Norm::add(layer.child("final_layer_norm"), NormKind::layer, 6);
  const Output output(decoder.child("output_projection"), 9, 6, embed.table());
  REQUIRE(layout->parameter_count() == model.layout()->parameter_count());
  Weights<double> ours(layout);
  for (const TensorInfo& tensor : model.layout()->tensors())
    std::ranges::copy(theirs[tensor], ours[layout->tensors()[layout->find(tensor.name)]].begin());

  Tape<double> tape;
  const Pass<double> pass{tape, ours};
  const std::vector<Token> tokens{kBos, 5, 7}, labels{5, 7, kEos};
  const std::vector<std::int32_t> positions{0, 1, 2}, sentences{0, 3};
  Var<double> x = embed(tokens, positions, pass);
  x = first(x + attend(x, sentences, pass), pass);
  x = second(x + feed_forward(x, pass), pass);
  Batch batch;
  batch.add({}, labels);
  CHECK(distance(output.logits(x, pass).value(), model.logits<double>({tape, theirs}, batch).value()) <
        1e-12);
  CHECK(near(output.loss(x, labels, pass, {.tokens = 3}).item(),
             model.loss<double>({tape, theirs}, batch).item(), 1e-12));
}

TEST_CASE("a layer that makes no sense is refused") {
  Layout layout;
  const LayerBuilder root{layout};
  const Embedding embed(root.child("embed"), 9, 6);
  CHECK_REFUSED("does not divide into 4 heads", SelfAttention(root.child("a"), {.dim = 6, .heads = 4}));
  CHECK_REFUSED("f.fc1 cannot map 6 features to 0", FeedForward(root.child("f"), {.dim = 6}));
  CHECK_REFUSED("cannot be tied", Output(root.child("out"), 9, 8, embed.table()));
  CHECK_REFUSED("already a tensor called embed.weight", Output(root.child("embed"), 9, 6, embed.table()));
}

TEST_CASE("every tensor of every scheme has the role that its name suggests") {
  const std::map<std::string, Role> by_suffix{{"embed_tokens.weight", Role::embedding},
                                              {"q_proj.weight", Role::query},
                                              {"k_proj.weight", Role::key},
                                              {"v_proj.weight", Role::value},
                                              {"out_proj.weight", Role::attention_output},
                                              {"fc1.weight", Role::ffn_in},
                                              {"fc2.weight", Role::ffn_out},
                                              {"output_projection.weight", Role::output_projection},
                                              {"proj.bias", Role::bias},
                                              {"fc1.bias", Role::bias},
                                              {"fc2.bias", Role::bias}};
  for (const Scheme& scheme : schemes()) {
    const Transformer model(small_config(scheme.name));
    for (const TensorInfo& tensor : model.layout()->tensors()) {
      CAPTURE(scheme.name, tensor.name);
      Role expected = Role::scheme;  // which may give its own tensors any name
      if (has(tensor.name, "norm") || has(tensor.name, "_ln."))
        expected = tensor.name.ends_with("bias") ? Role::norm_bias : Role::norm_gain;
      for (const auto& [suffix, role] : by_suffix) {
        if (tensor.name.ends_with(suffix)) expected = role;
      }
      REQUIRE(tensor.role == expected);
      REQUIRE(tensor.inert == (tensor.name.ends_with("k_proj.bias") && scheme.name != "olmo2"));
    }
  }
}

}  // namespace deepnet::test
