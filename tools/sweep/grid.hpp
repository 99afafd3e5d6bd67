#pragma once

// What a sweep is told, and the cells that this stands for.

#include <map>

#include "tools/config/toml.hpp"
#include "tools/sweep/table.hpp"
#include "tools/verify/laws.hpp"

namespace deepnet::tools {

/// A scheme with settings of its own, from a [variants.NAME] table of a sweep's config.
struct Variant {
  std::string name;
  std::map<std::string, std::string> words{};  ///< by setting, as one would type them
  bool skip = false;  ///< it is not trained, but its finished cells stay in the table
};

/// A grid of runs on the same data. It compares the listed schemes, and then the variants.
struct Sweep {
  static constexpr const char* kUsualSchemes = "postnorm,prenorm,deepnorm";

  RunConfig base;
  // The lists stay as they were written, since sweep.toml records them so. cells() parses them.
  std::string schemes;  ///< if there are none and no variants, kUsualSchemes
  std::string depths = "6,18,50";
  std::string lrs = "2.5e-4,5e-4,1e-3";
  std::string warmups = "50";
  Index seeds = 1;
  Architecture architecture = Architecture::encoder_decoder;
  bool keep_snapshots = false;
  std::vector<Variant> variants;

  Settings settings();
  /// For apply_toml. A variant that is read again is replaced.
  VariantReader variant_reader();
  /// Lets a typed flag override the variants too. For `schemes`, that skips the variants that it does not
  /// name.
  void override_variants(const std::string& flag);
  /// As RunConfig::refuse_one_loop, under each scheme and variant.
  void refuse_one_loop(const Flags& flags) const;
  std::string toml() const;
  /// Chooses what was left to the corpus: for the rates, that of `train` and one on each side.
  void follow_corpus(const CorpusSize& corpus);

  std::vector<Cell> cells() const;
  /// The cell of these settings, in the sweep's folder.
  Cell cell(const GridPoint& point, Index seed) const;
  /// The point whose cell would have this name and `config`, if the sweep has such a scheme or variant.
  std::optional<GridPoint> point_of(const std::string& cell_name, const RunConfig& config) const;

 private:
  std::vector<std::string> labels() const;
  /// This sweep as one scheme or variant sees it.
  Sweep under(const std::string& label) const;
  const Variant* find_variant(const std::string& name) const;
};

}  // namespace deepnet::tools
