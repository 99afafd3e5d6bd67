#pragma once

#include <functional>

#include "models/measure/fit.hpp"
#include "models/measure/quantities.hpp"

namespace deepnet {

/// The stacks that a model has.
enum class Architecture { encoder_decoder, encoder_only, decoder_only };

/// Gives `depth` layers to each stack that the architecture has, and none to the other.
void set_depth(ModelConfig& model, Architecture architecture, Index depth);

/// What to measure. The defaults are those of `deepnet verify`.
struct LawStudy {
  std::vector<Scheme> schemes{find_scheme("postnorm"), find_scheme("prenorm"), find_scheme("deepnorm")};
  ModelConfig model{};  ///< all but its scheme and its layers
  Architecture architecture = Architecture::encoder_decoder;
  std::vector<Index> depths{6, 12, 25, 50, 100};  ///< layers in a stack
  Index seeds = 8;                                ///< models at each depth
  std::map<Quantity, double> expected{};  ///< slopes for every scheme, in place of its own predictions
  Key key = Key(1);
  std::optional<Index> recompute{};  ///< as in Pass; unset to choose by the memory at hand
  Products products = Products::automatic;
  std::vector<Quantity> measured = quantities();
  /// Names a model that another program has measured. Then `model` tells only its width.
  std::string outside_model{};

  /// Throws a UsageError that names the first setting that makes no sense.
  void validate() const;
};

/// One quantity of one scheme, against depth.
struct Law {
  struct Point {
    Index depth = 0;
    std::vector<double> values;  ///< for each seed
    double mean = 0;             ///< geometric; but arithmetic for token_similarity, which may be negative
    /// DeepNet's bound on update_sgd, for a scheme that has its form or that predicts that quantity.
    std::optional<double> bound{};
  };

  std::string scheme;
  Quantity quantity = Quantity::grad_last;
  std::vector<Point> points{};  ///< from shallow to deep
  DepthFit fit{};
  std::optional<double> expected{};     ///< the predicted slope, if there is one
  std::optional<double> bound_slope{};  ///< that of the points' bounds, if all have one

  /// Whether it has a prediction, and the measurement disagrees.
  bool fails() const { return expected && !fit.agrees_with(*expected); }
  /// Whether the slope agrees, but with no power law or no interval. Such a law neither holds nor fails.
  bool is_unclear() const {
    return expected && !fails() && (fit.shape == DepthFit::Shape::irregular || !fit.has_interval());
  }
};

/// Each layer of one model.
struct GradientProfile {
  std::string scheme;
  Index depth = 0;
  Index encoder_layers = 0;
  std::vector<double> fc2_gradients;  ///< the gradient norm of fc2.weight, as a geometric mean over the seeds
  std::vector<double> token_similarities{};  ///< as an arithmetic mean
};

struct DepthLaws {
  LawStudy study;           ///< with its depths in order
  std::vector<Law> laws{};  ///< by quantity, then by scheme
  std::vector<GradientProfile> profiles{};

  /// Whether no law fails.
  bool hold() const { return std::ranges::none_of(laws, &Law::fails); }
};

/// One scheme at every depth of a study.
struct SchemeMeasurements {
  std::string scheme;
  std::map<Quantity, double> theory{};                           ///< the slopes that it predicts
  std::vector<std::vector<InitialMeasurements>> measurements{};  ///< for each depth and seed
  std::map<Index, double> bounds{};                              ///< by depth, as in Law::Point
};

std::map<Quantity, double> predicted_slopes(const Scheme& scheme);

/// Fits each quantity against the study's depths, which must be in order.
DepthLaws fit_depth_laws(const LawStudy& study, const std::vector<SchemeMeasurements>& all);

/// Measures the quantities at initialisation, over the schemes, depths and seeds, on all threads, and fits
/// each against depth. `on_progress` is given the share that is done, from any thread but one at a time.
DepthLaws measure_depth_laws(LawStudy study, const std::function<void(double)>& on_progress = {});

}  // namespace deepnet
