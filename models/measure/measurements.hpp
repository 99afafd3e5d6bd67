#pragma once
// What is measured of a layer. To add a measurement, give it a field and a row here, and fill it in
// recorder.cpp.

#include <array>
#include <optional>
#include <variant>

#include "models/config.hpp"

namespace deepnet {

/// A layer, or a sublayer, after one step. kLayerColumns defines each field.
struct LayerStats {
  Place place;
  double grad_norm = 0;
  double weight_norm = 0;
  double update_norm = 0;
  double update_ratio = 0;
  double output_rms = 0;
  std::optional<double> norm_input_rms{};
  double output_grad_norm = 0;  ///< layers only
  double branch_ratio = 0;
  double turn_degrees = 0;                    ///< layers only, and only with LayerRecorder::Extras::measure
  std::optional<double> token_similarity{};   ///< layers only
  std::optional<double> attention_entropy{};  ///< only with the extras
  std::optional<double> lens_loss{};          ///< from probe()
  std::optional<double> stream_gain{};        ///< only with the extras
  double query_grad_norm = 0;                 ///< these four: layers only, and only with the extras
  double key_grad_norm = 0;
  double value_grad_norm = 0;
  double ffn_grad_norm = 0;
};

/// One measurement, for the logs, probe's JSON and tables, the report and the manual.
struct LayerColumn {
  /// Where it appears.
  enum Use : unsigned {
    kLog = 1,        ///< layers.csv
    kProbe = 2,      ///< probe's layers
    kSublayers = 4,  ///< probe's sublayers
    kTensorBoard = 8,
    kFlowTable = 16,     ///< the first table that probe prints
    kContentTable = 32,  ///< the second
    kPartsTable = 64,    ///< and the third
  };
  /// Of its charts.
  enum class Scale { log, unit, linear };

  const char* name;
  std::variant<double LayerStats::*, std::optional<double> LayerStats::*> field;
  unsigned uses = 0;
  int sublayer_log = 0;  ///< its place among the measurements of sublayers.csv, from 1; 0 if it is not there
  const char* meaning = "";
  const char* heading = name;  ///< in a printed table
  const char* format = "{:#.3g}";
  const char* label = nullptr;  ///< of its axis. Without one, the report does not draw it
  Scale scale = Scale::log;
  bool low_is_worse = false;
  const char* how_to_read = meaning;

  bool has(Use use) const { return (uses & use) != 0; }
  std::optional<double> of(const LayerStats& stats) const {
    return std::visit([&](auto member) -> std::optional<double> { return stats.*member; }, field);
  }
};

/// In the order of the files' columns, so a new one goes last.
inline constexpr auto kLayerColumns = [] {
  using enum LayerColumn::Use;
  using enum LayerColumn::Scale;
  return std::to_array<LayerColumn>({
      {.name = "grad_norm",
       .field = &LayerStats::grad_norm,
       .uses = kLog | kProbe | kSublayers | kTensorBoard | kFlowTable,
       .sublayer_log = 3,
       .meaning = "the L2 norm of the gradient of the layer's parameters, before any clipping",
       .format = "{:.2e}",
       .label = "gradient norm",
       .low_is_worse = true,
       .how_to_read = "A level line gives every layer a like share. A straight slope on this axis is an "
                      "exponential decay."},
      {.name = "weight_norm",
       .field = &LayerStats::weight_norm,
       .uses = kLog | kProbe | kSublayers,
       .meaning = "the L2 norm of those parameters"},
      {.name = "update_norm",
       .field = &LayerStats::update_norm,
       .uses = kLog,
       .meaning = "the L2 norm of the change that an update made to them"},
      {.name = "update_ratio",
       .field = &LayerStats::update_ratio,
       .sublayer_log = 4,
       .meaning = "update_norm / weight_norm",
       .label = "size of update / weights",
       .low_is_worse = true,
       .how_to_read = "The share of their own size by which a layer's parameters moved in one update."},
      {.name = "output_rms",
       .field = &LayerStats::output_rms,
       .uses = kLog | kProbe | kSublayers | kTensorBoard | kFlowTable,
       .meaning = "the RMS of the stream after the layer",
       .label = "size of output (RMS)",
       .how_to_read = "The size of the stream after each layer. A norm on the stream pins it near 1, and "
                      "without one it grows."},
      {.name = "norm_input_rms",
       .field = &LayerStats::norm_input_rms,
       .uses = kLog | kProbe | kSublayers | kFlowTable,
       .sublayer_log = 1,
       .meaning = "the RMS of the input of the layer's last norm, if it has one",
       .heading = "norm_input/α",
       .label = "size of norm input / α",
       .how_to_read = "The RMS that enters a layer's last norm, over the skip path's weight α. A norm on the "
                      "main path, as Post-Norm's is, divides the skip path's gradient by this. Pre-Norm's "
                      "norms are beside that path."},
      {.name = "output_grad_norm",
       .field = &LayerStats::output_grad_norm,
       .uses = kLog | kProbe,
       .meaning = "the L2 norm of the gradient with respect to the layer's output"},
      {.name = "branch_ratio",
       .field = &LayerStats::branch_ratio,
       .uses = kLog | kProbe | kSublayers | kFlowTable,
       .sublayer_log = 2,
       .meaning = "‖branch‖ / ‖skip path‖ where the two are added, before dropout; the largest of the "
                  "layer's sublayers",
       .heading = "branch/skip",
       .label = "size of branch / skip path",
       .how_to_read =
           "The two where they are added. Near 1 a layer overwrites the stream, and near 0 it barely acts."},
      {.name = "turn_degrees",
       .field = &LayerStats::turn_degrees,
       .uses = kProbe | kFlowTable,
       .meaning = "the angle between the layer's input and its output",
       .heading = "turn",
       .format = "{:#.3g}°",
       .label = "turn of the stream (degrees)",
       .scale = linear,
       .how_to_read = "The angle between a layer's input and its output. A layer that turns the stream by 0° "
                      "is the identity."},
      {.name = "token_similarity",
       .field = &LayerStats::token_similarity,
       .uses = kLog | kProbe | kTensorBoard | kContentTable,
       .meaning = "the mean cosine between two tokens of one sentence in the layer's output, over the "
                  "sentences that have two. At 1 they are one vector. Dropout lowers it in the logs",
       .format = "{:.4f}",
       .label = "similarity of tokens",
       .scale = unit,
       .how_to_read = "The mean cosine between two tokens of one sentence. At 1 the layer gives nearly one "
                      "vector for the whole sentence."},
      {.name = "attention_entropy",
       .field = &LayerStats::attention_entropy,
       .uses = kProbe | kSublayers | kContentTable,
       .meaning = "−Σ A ln A / ln n for a query's weights A on n ≥ 2 keys, as a mean over queries and heads: "
                  "1 if even, 0 if it picks one key. A layer has its self-attention's",
       .heading = "self-attention entropy",
       .format = "{:.3f}",
       .label = "entropy of self-attention",
       .scale = unit,
       .how_to_read = "At 1 a token attends evenly to all that it sees, and at 0 to one. Tokens that are "
                      "alike can only attend evenly."},
      {.name = "lens_loss",
       .field = &LayerStats::lens_loss,
       .uses = kProbe | kContentTable,
       .meaning = "the loss if the final norm and the output projection read this layer; for the last stack, "
                  "if the weights are not fresh",
       .format = "{:.3f}",
       .label = "loss if it were the last (nats)",
       .scale = linear,
       .how_to_read = "The model's own final norm and output projection read each layer. The answer takes "
                      "shape where the line falls."},
      {.name = "stream_gain",
       .field = &LayerStats::stream_gain,
       .uses = kProbe,
       .meaning = "with several streams: the largest absolute row or column sum of the product of a token's "
                  "mixing matrices, from here to the end of the stack, as a mean over tokens",
       .label = "gain of the streams' mixing",
       .scale = linear,
       .how_to_read = "The largest row or column sum of the mixing matrices' product, from a layer to the "
                      "end of its stack. At 1 it amplifies nothing."},
      {.name = "query_grad_norm",
       .field = &LayerStats::query_grad_norm,
       .uses = kProbe | kPartsTable,
       .meaning = "the L2 norm of the gradient of self-attention's query matrix. It is near 0 where the "
                  "tokens are alike",
       .heading = "Q",
       .format = "{:.2e}"},
      {.name = "key_grad_norm",
       .field = &LayerStats::key_grad_norm,
       .uses = kProbe | kPartsTable,
       .meaning = "the same for its key matrix",
       .heading = "K",
       .format = "{:.2e}"},
      {.name = "value_grad_norm",
       .field = &LayerStats::value_grad_norm,
       .uses = kProbe | kPartsTable,
       .meaning = "the same for its value matrix",
       .heading = "V",
       .format = "{:.2e}"},
      {.name = "ffn_grad_norm",
       .field = &LayerStats::ffn_grad_norm,
       .uses = kProbe | kPartsTable,
       .meaning = "the same for the feed-forward network's matrices",
       .heading = "FFN",
       .format = "{:.2e}"},

  });
}();

}  // namespace deepnet
