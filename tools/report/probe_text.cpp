#include <cmath>

#include "tools/report/table.hpp"
#include "tools/report/terminal.hpp"

namespace deepnet::tools {
namespace {

/// The ends of a stack, where things change fastest, and a few layers between.
bool is_shown(Index layer, Index layers) {
  constexpr Index kMostRows = 16;
  return layers <= kMostRows || layer < 3 || layer >= layers - 3 || layer % ((layers + 9) / 10) == 0;
}

/// Bars on a log scale of at least two decades, so that an even profile looks even.
class LogBars {
 public:
  explicit LogBars(const Json& layers) {
    for (const Json& layer : layers) {
      const double size = std::log10(number_at(layer, "grad_norm"));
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

std::string skipped_text(const Json& blocks) {
  Table table("lrrr", {"without", "layers", "loss", "increase"});
  for (const Json& block : blocks) {
    table.add({block["stack"],
               fmt::format("{}-{}", block["first_layer"].get<Index>(), block["last_layer"].get<Index>()),
               fmt::format("{:.3f}", number_at(block, "loss")),
               fmt::format("{:+.3f}", number_at(block, "loss_increase"))});
  }
  return "\nAre the layers used? A block that can be skipped at no cost is not.\n" + table.text();
}

}  // namespace

std::string probe_text(const Json& probe, bool all) {
  Table table("lrrrrrrl", {"stack", "layer", "grad_norm", "output_rms", "norm_input", "branch/skip", "turn",
                           "gradient, log scale"});
  const LogBars bar(probe["layers"]);
  Index hidden = 0;
  Index underflows = 0;
  for (const Json& layer : probe["layers"]) {
    const std::string stack = layer["stack"];
    const double norm = number_at(layer, "grad_norm");
    underflows += norm == 0 ? 1 : 0;
    if (!all && !is_shown(layer["layer"], probe["model"][stack + "_layers"])) {
      ++hidden;
      continue;
    }
    const auto figure = [&](const char* key) {
      return layer[key].is_null() ? "-" : fmt::format("{:#.3g}", number_at(layer, key));
    };
    table.add({stack, std::to_string(layer["layer"].get<Index>()), norm_text(norm), figure("output_rms"),
               figure("norm_input_rms"), figure("branch_ratio"),
               fmt::format("{:.1f}°", number_at(layer, "turn_degrees")), bar(norm)});
  }
  std::string text = model_text(probe["model"]) +
                     fmt::format("loss {:.4f}, gradient norm {}\n\n", number_at(probe, "loss"),
                                 norm_text(number_at(probe, "grad_norm"))) +
                     table.text();
  if (hidden > 0)
    text += fmt::format("{} layers are not shown; --all, --csv and --json give every one.\n", hidden);
  if (underflows > 0) {
    text += fmt::format("In {} layers the gradient is zero in {}{}.\n", underflows,
                        probe["precision"].get<std::string>(),
                        probe["precision"] == "f32" ? "; --precision f64 shows how small it is" : "");
  }
  return probe.contains("skipped") ? text + skipped_text(probe["skipped"]) : text;
}

std::string probe_csv(const Json& probe) {
  constexpr std::array kColumns{"grad_norm",        "weight_norm",  "output_rms",  "norm_input_rms",
                                "output_grad_norm", "branch_ratio", "turn_degrees"};
  std::string text = "stack,layer";
  for (const char* column : kColumns) text += fmt::format(",{}", column);
  for (const Json& layer : probe["layers"]) {
    text += fmt::format("\n{},{}", layer["stack"].get<std::string>(), layer["layer"].get<Index>());
    for (const char* column : kColumns)
      text += layer[column].is_null() ? "," : fmt::format(",{}", number_at(layer, column));
  }
  return text + "\n";
}

}  // namespace deepnet::tools
