#include "tools/train/run.hpp"

#include "tools/train/summarise.hpp"

namespace deepnet::tools {
namespace {

FinalValidation validate_and_average(const Setup& setup, const Ending& ending) {
  FinalValidation validation = validate_last(setup, ending);
  const bool owns_snapshots = !setup.config.no_snapshots && !RunFolder::is_replacing(setup.config.save_dir);
  if (!owns_snapshots || !std::isfinite(validation.last.mean().loss)) return validation;
  if (has_earlier_best(setup, ending))
    validation.others[Kept::best] = validate_snapshot(setup, RunFolder::kBest);
  if (save_average(setup, ending))
    validation.others[Kept::average] = validate_snapshot(setup, RunFolder::kAverage);
  return validation;
}

}  // namespace

Summary run_training(Setup& setup, Cluster& cluster, const std::atomic<bool>& stop,
                     const StepCallback& on_step) {
  // The trainer ends here, so that decoding has the memory of its gradients and moments.
  const Ending ending = Trainer(setup, cluster).run(stop, on_step);
  std::optional<FinalValidation> validation;
  if (!ending.interrupted && !ending.diverged_step) validation = validate_and_average(setup, ending);
  Summary summary = summarise(setup, ending, validation);
  write_file(*setup.folder / kSummaryFile, to_text(to_json(summary), 2) + "\n");
  return summary;
}

}  // namespace deepnet::tools
