#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "models/layers/kinds.hpp"
#include "ops/positions.hpp"

namespace deepnet {

/// Where a sublayer's norms go: on the sum, on f's input, on f's output, on both of those, or nowhere.
enum class NormPlacement { post, pre, branch, sandwich, none };

/// A scheme given by formulas, for `scheme = "custom"`. Each sublayer computes
/// norm(skip·x + branch·f(x)) or, with another placement, the same sum with the norm elsewhere.
/// The formulas may use N and M (encoder and decoder layers), L (this stack's layers), S (its sublayers),
/// l (the layer, from 1) and decoder (1 in the decoder, else 0). The three scales may also use t, the
/// number of updates made.
struct CustomScheme {
  NormKind norm = NormKind::layer;
  NormPlacement placement = NormPlacement::post;
  std::string skip_scale = "1";
  std::string branch_scale = "1";
  std::string norm_scale = "1";  ///< multiplies each norm's output
  std::string init_gain = "1";   ///< on the deviation of V, O, fc1 and fc2
  /// These three are StackPlan's factors.
  std::string layer_lr_scale = "1";
  std::string norm_lr_scale = "1";
  std::string eps_scale = "1";

  bool operator==(const CustomScheme&) const = default;
};

/// Everything that decides a model's parameters and its function. Every file of weights stores it.
/// Each field has a row in transformer/config_fields.hpp.
struct ModelConfig {
  std::string scheme = "deepnorm";
  Index encoder_layers = 6;  ///< 0: decoder-only
  Index decoder_layers = 6;  ///< 0: encoder-only
  Index dim = 64;
  Index ffn_dim = 128;
  Index heads = 2;
  Index kv_heads = 0;  ///< heads of the keys and values; 0 for as many as `heads`
  Index head_dim = 0;  ///< the features of a head; 0 for dim / heads
  Index vocab_size = 64;
  Activation activation = Activation::relu;
  Positions positions = Positions::sinusoidal;
  Index learned_positions = 256;  ///< the most tokens that a stack reads, if its positions are learned
  bool no_biases = false;         ///< in the linear maps and the LayerNorms
  bool qkv_biases = false;        ///< Q, K and V keep theirs under no_biases
  bool tie_embeddings = false;    ///< one matrix for both embeddings and the output projection
  bool qk_norm = false;           ///< an RMSNorm on each head's queries and keys
  Index window = 0;  ///< self-attention sees a token and the window − 1 before it; 0 for no window
  bool unscaled_scores = false;  ///< attention's scores are not divided by √head_size
  bool scores_by_layer = false;  ///< they are divided by the layer's number, from 1
  bool embedding_norm = false;   ///< a LayerNorm on each stack's input
  bool output_head =
      false;  ///< BERT's: a dense layer and a LayerNorm before the output projection, and a bias
  double dropout = 0;

  double rotary_base = 10'000;
  Index rotary_dim = 0;  ///< the features of a head that turn; 0 for all
  RotaryStretch rotary_stretch{};

  /// A stack's layers run so many times with the same weights. Its input is added before each loop but the
  /// first.
  Index loops = 1;
  /// If set, the loops follow the length: as many as loops_needed(), and this many more. An update draws from
  /// 0 to this many, and runs at most `loops` in all.
  std::optional<Index> spare_loops{};
  bool loop_norm = false;  ///< an RMSNorm on the stream, before the input is added
  Index add_input_every =
      0;  ///< the input is also added after every so many layers within a loop; 0 for never

  std::optional<double> alpha{};  ///< overrides DeepNorm's α
  std::optional<double> beta{};   ///< and its β
  CustomScheme custom{};

  /// The depths that the scheme's constants are for, once layers have been removed or repeated.
  std::optional<Index> scheme_encoder_layers{}, scheme_decoder_layers{};

  /// Other programs' models differ in these.
  double norm_epsilon = 1e-5;
  bool scale_embeddings = true;          ///< by √dim
  std::optional<Index> padding_token{};  ///< reading it gives its embedding no gradient
  Index token_types = 0;                 ///< the rows of a table, whose first is added to every token

  static constexpr Index kMaxLayers = 25'000;  ///< in a stack
  static constexpr Index kMaxLoops = 1'000'000;
  static constexpr Index kMaxWidth = 1 << 20;

  /// Throws a UsageError that names the first setting out of range.
  void validate() const;
  /// The options that are set, of those that only some schemes take, as in {"alpha", "2"}.
  std::map<std::string, std::string> scheme_options() const;
  bool operator==(const ModelConfig&) const = default;
  bool is_looped() const { return loops > 1 || spare_loops; }
  /// The encoder's loops that carry a source's first token through the window to its last word, before eos.
  Index loops_needed(Index source_tokens) const;
  Index key_value_heads() const { return kv_heads > 0 ? kv_heads : heads; }
  Index head_size() const { return head_dim > 0 ? head_dim : dim / heads; }
  /// The width of the keys, and of the values.
  Index kv_dim() const { return key_value_heads() * head_size(); }
};

/// One side of the model.
enum class Stack { encoder, decoder };

/// The kinds of sublayer, in their order within a layer.
enum class Block { self_attention, cross_attention, feed_forward };

/// "encoder" or "decoder".
const char* name_of(Stack stack);
/// "self_attn", "encoder_attn" or "ffn", as in the tensors' names.
const char* name_of(Block block);
/// As its flag spells it.
const char* name_of(Activation activation);
const char* name_of(Positions positions);

/// Where a sublayer is.
struct Place {
  Stack stack = Stack::encoder;
  Index layer = 0;  ///< from 0. In a measurement, each loop's layers count on from the last loop's
  Block block = Block::self_attention;
};

/// Such as "decoder.layers.3", which starts the names of that layer's tensors.
std::string layer_name(Place place);

}  // namespace deepnet
