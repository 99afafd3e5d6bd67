#include <cmath>

#include "tools/commands/table.hpp"
#include "tools/commands/terminal.hpp"

namespace deepnet::tools {
namespace {

/// The ends of a stack, where things change fastest, and a few layers between.
bool is_shown(const ProbeReport& report, const Place& place) {
  const Index layer = place.layer;
  const auto layers = static_cast<Index>(Depth{report.model.config, place.stack}.layers());
  constexpr Index kMostRows = 16;
  return layers <= kMostRows || layer < 3 || layer >= layers - 3 || layer % ((layers + 9) / 10) == 0;
}

/// Bars on a log scale of at least two decades, so that an even profile looks even.
class LogBars {
 public:
  explicit LogBars(const std::vector<LayerFigures>& layers) {
    for (const LayerFigures& layer : layers) {
      const double size = std::log10(layer.grad_norm);
      if (!std::isfinite(size)) continue;
      low_ = std::min(low_, size);
      high_ = std::max(high_, size);
    }
    low_ = std::min(low_, high_ - 2);
  }
  std::string operator()(double norm) const {
    std::string bar;
    for (int i = 0; i < 20 && (std::log10(norm) - low_) / (high_ - low_) * 19 + 0.5 >= i; ++i) bar += "█";
    return bar;
  }

 private:
  double low_ = HUGE_VAL, high_ = -HUGE_VAL;
};

std::string contents_text(const ProbeReport& report, bool all) {
  const LayerStatistics& statistics = report.result.statistics;
  Table table("lrrrrr", {"stack", "layer", "token_similarity", "self-attention entropy",
                         "cross-attention entropy", "lens_loss"});
  auto layer = statistics.layers.begin();
  std::optional<double> cross_entropy;
  for (const LayerFigures& sublayer : statistics.sublayers) {
    const Place& place = sublayer.place;
    if (place.block == Block::cross_attention) cross_entropy = sublayer.attention_entropy;
    if (place.block != Block::feed_forward) continue;
    if (all || is_shown(report, place)) {
      table.add({name_of(place.stack), std::to_string(place.layer), fixed(layer->token_similarity, 4),
                 fixed(layer->attention_entropy, 3), fixed(cross_entropy, 3), fixed(layer->lens_loss, 3)});
    }
    ++layer;
  }
  return "\nWhat the layers hold. A similarity of 1: a sentence's tokens are all alike. An entropy of 1: "
         "even attention.\n" +
         table.text();
}

std::string streams_text(const std::vector<LayerFigures>& layers) {
  const std::optional<double> gain = std::ranges::max(layers, {}, &LayerFigures::stream_gain).stream_gain;
  if (!gain) return "";
  return fmt::format(
      "The largest stream_gain is {:.3f}. At 1 the mixing of the streams, over any number of layers, "
      "amplifies nothing.\n",
      *gain);
}

std::string skipped_text(const std::vector<SkippedBlock>& blocks) {
  if (blocks.empty()) return "";
  Table table("lrrr", {"without", "layers", "loss", "increase"});
  for (const SkippedBlock& block : blocks) {
    table.add({name_of(block.stack), fmt::format("{}-{}", block.layers.first, block.layers.last - 1),
               fmt::format("{:.3f}", block.loss), fmt::format("{:+.3f}", block.loss_increase)});
  }
  return "\nAre the layers used? If skipping a block does not raise the loss, the model is not using it.\n" +
         table.text();
}

}  // namespace

std::string probe_text(const ProbeReport& report, bool all) {
  const ProbeResult& result = report.result;
  Table gradients("lrrrrrrl", {"stack", "layer", "grad_norm", "output_rms", "norm_input", "branch/skip",
                               "turn", "gradient, log scale"});
  const LogBars bar(result.statistics.layers);
  const auto figure = [](std::optional<double> value) {
    return value ? fmt::format("{:#.3g}", *value) : "-";
  };
  Index hidden = 0;
  Index underflows = 0;
  for (const LayerFigures& layer : result.statistics.layers) {
    const Place& place = layer.place;
    if (layer.grad_norm == 0) ++underflows;
    if (!all && !is_shown(report, place)) {
      ++hidden;
      continue;
    }
    gradients.add({name_of(place.stack), std::to_string(place.layer), norm_text(layer.grad_norm),
                   figure(layer.output_rms), figure(layer.norm_input_rms), figure(layer.branch_ratio),
                   figure(layer.turn_degrees) + "°", bar(layer.grad_norm)});
  }
  std::string text =
      model_text(report.model) +
      fmt::format("loss {:.4f}, gradient norm {}\n\n", result.loss, norm_text(result.grad_norm)) +
      gradients.text() + contents_text(report, all) + streams_text(result.statistics.layers);
  if (hidden > 0)
    text += fmt::format("{} layers are not shown; --all, --csv and --json give every one.\n", hidden);
  if (underflows > 0) {
    text +=
        fmt::format("In {} layers the gradient is zero in {}{}.\n", underflows, kPrecisions[report.precision],
                    report.precision == Precision::f32 ? "; --precision f64 shows how small it is" : "");
  }
  return text + skipped_text(result.skipped);
}

std::string probe_csv(const ProbeResult& result) {
  std::string text =
      "stack,layer,grad_norm,weight_norm,output_rms,norm_input_rms,output_grad_norm,branch_ratio,"
      "turn_degrees,token_similarity,attention_entropy,lens_loss\n";
  const auto field = [](std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; };
  for (const LayerFigures& layer : result.statistics.layers) {
    text +=
        fmt::format("{},{},{},{},{},{},{},{},{},{},{},{}\n", name_of(layer.place.stack), layer.place.layer,
                    layer.grad_norm, layer.weight_norm, layer.output_rms, field(layer.norm_input_rms),
                    layer.output_grad_norm, layer.branch_ratio, layer.turn_degrees,
                    field(layer.token_similarity), field(layer.attention_entropy), field(layer.lens_loss));
  }
  return text;
}

}  // namespace deepnet::tools
