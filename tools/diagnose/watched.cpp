// What to change in a PyTorch run.

#include "tools/diagnose/advice.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// From this depth on, a scheme is worth a word even if a lower rate may do.
constexpr Index kDeepLayers = 12;

class PyTorchAdvice {
 public:
  PyTorchAdvice(const Evidence& run, const WatchRecord& record) : run_(run), record_(record) {
    for (const MetricsRow& row : run.metrics.first) peak_ = std::fmax(peak_, row.lr);
    for (const LossCurve::Point& point : run.curve.points) peak_ = std::fmax(peak_, point.lr);
  }

  std::vector<std::string> operator()(const Diagnosis& found) const {
    if (found.verdict == Verdict::undecided && !is_damaged(found)) return {};
    if (is_damaged(found) && collapsed_at_start() >= kHopelessLayers && !has_safe_scheme())
      return {"The harm is done before the first update, so a lower rate or a warm-up leaves its cause.",
              scheme_advice()};
    if (found.verdict == Verdict::diverged && found.first_bad_step <= 1)
      return {
          "No update had been made, so look at the data, the masks and the initial weights. "
          "`torch.autograd.detect_anomaly()` finds the op."};
    if (!broke(found) && !is_damaged(found) && !(peak_ > 3 * usual_rate())) {
      if (peak_ < usual_rate() / 10)
        return {fmt::format("Raise `lr` from {:g} to {:g}.", peak_, usual_rate() / 2)};
      return {"Train for longer, and check that the labels fit the inputs."};
    }
    std::vector<std::string> advice{rate_advice()};
    if (!run_.metrics.first.empty() && !(run_.metrics.first.front().lr < peak_ / 30))
      advice.emplace_back(
          "Warm up, as with `torch.optim.lr_scheduler.LinearLR(optimizer, 0.01, total_iters=100)`.");
    if (found.verdict == Verdict::diverged)
      advice.emplace_back("Clip with `torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)`.");
    if (is_damaged(found) && !has_safe_scheme() &&
        (collapsed_at_start() > 0 || std::max(record_.encoder_layers, record_.decoder_layers) >= kDeepLayers))
      advice.push_back("Or keep the rate, and change the scheme. " + scheme_advice());
    return advice;
  }

 private:
  bool uses_sgd() const { return record_.optimizer == "SGD"; }
  /// Of another optimizer, nothing is known.
  double usual_rate() const {
    return uses_sgd() ? 0.1 : record_.optimizer.find("Adam") != std::string::npos ? 1e-3 : NAN;
  }
  const char* safe_scheme() const { return uses_sgd() ? "deepnorm" : "deepnorm-adam"; }
  bool has_safe_scheme() const { return record_.scheme == safe_scheme() || record_.scheme == "completep"; }

  Index collapsed_at_start() const {
    const LayerLog& log = run_.similarities();
    return !log.steps.empty() && log.steps.front() == 1 ? length(collapsed_layers(log, 0)) : 0;
  }

  std::string rate_advice() const {
    if (!(peak_ > 0)) return "Lower `lr` to a third.";
    return fmt::format("Lower `lr` from {:.2g} to {:g}.", peak_,
                       to_digits(1, std::fmin(peak_ / 3, usual_rate())));
  }

  std::string scheme_advice() const {
    const std::string scheme = record_.encoder_layers > 0 && record_.decoder_layers > 0
                                   ? fmt::format("Scheme.pair(\"{}\", {}, {})", safe_scheme(),
                                                 record_.encoder_layers, record_.decoder_layers)
                                   : fmt::format("Scheme(\"{}\", layers={})", safe_scheme(),
                                                 record_.encoder_layers + record_.decoder_layers);
    return fmt::format(
        "Take the layers' residual connections and initial weights from `deepnet.torch.{}`, and give the "
        "optimizer `deepnet.torch.parameter_groups(model, lr)`.",
        scheme);
  }

  const Evidence& run_;
  const WatchRecord& record_;
  double peak_ = NAN;
};

}  // namespace

Diagnosis diagnose_watched(Evidence run, const WatchRecord& record) {
  run.has_ended = record.finished;
  Diagnosis found = diagnose(run);
  if (record.dropout && !run.without_dropout && found.verdict != Verdict::undecided)
    found.evidence.emplace_back(
        "The model could not be run without its dropout, which hides collapsed tokens.");
  found.advice = PyTorchAdvice(run, record)(found);
  return found;
}

}  // namespace deepnet::tools
