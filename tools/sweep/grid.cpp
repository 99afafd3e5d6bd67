#include "tools/sweep/grid.hpp"

#include "tools/config/text_defaults.hpp"

namespace deepnet::tools {
namespace {

bool is_scheme(const std::string& name) {
  return std::ranges::count(schemes(), name, &Scheme::name) > 0 || SchemeTable::is_function(name);
}

/// Everything but the data, the seeds and the validation, which make the comparison fair, and the output.
bool may_vary(const Setting& setting) {
  constexpr std::array kGroups{"Model", kCustomGroup, "Optimizer"};
  constexpr std::array kOthers{"depths",      "lrs",        "warmups",    "architecture",
                               "update-freq", "max-update", "max-minutes"};
  if (setting.stored_only) return false;
  if (setting.name == "weights") return false;  // they bring a vocabulary
  return std::ranges::count(kGroups, setting.group) + std::ranges::count(kOthers, setting.name) > 0;
}

/// A sweep's settings, and the one that only a variant has.
Settings with_scheme(Sweep& sweep) {
  return concat({sweep.settings(), group("Model", {{"scheme", &sweep.base.model.scheme, ""}})});
}

/// The name goes into folders' names, TOML and CSV as it is.
void check_name(const std::string& name) {
  constexpr std::size_t kLongest = 40;
  const auto is_letter = [](unsigned char letter) { return letter < 128 && std::isalnum(letter) != 0; };
  const auto is_allowed = [&](char letter) { return is_letter(letter) || letter == '-' || letter == '_'; };
  require<UsageError>(
      !name.empty() && name.size() <= kLongest && is_letter(name[0]) && std::ranges::all_of(name, is_allowed),
      "a variant's name has up to {} ASCII letters and digits, and - or _ after the first; '{:.60}' does not",
      kLongest, name);
  require<UsageError>(name != "all", "a variant cannot be called all, which stands for every scheme");
}

/// What follows the label in a cell's name.
std::string name_suffix(const GridPoint& point, Index seed) {
  return fmt::format("-{}-lr{}-warmup{}-seed{}", point.depth, point.lr, point.warmup, seed);
}

/// The cell at a point, of a sweep that is under that point's scheme or variant.
Cell cell_of(const Sweep& sweep, const GridPoint& point, Index seed) {
  Cell cell{point.label() + name_suffix(point, seed), sweep.base, point.variant};
  RunConfig& config = cell.config;
  set_depth(config.model, sweep.architecture, point.depth);
  config.lr = point.lr;
  config.warmup_updates = point.warmup;
  config.engine.seed = seed;
  config.no_snapshots = !sweep.keep_snapshots;
  if (config.shards == 0) config.shards = 1;
  config.save_dir = Path(sweep.base.save_dir) / "cells" / cell.name;
  config.resolve();
  return cell;
}

/// Adds the cells of a sweep that is under one scheme or variant.
void add_cells(const Sweep& sweep, const std::string& variant, std::vector<Cell>& grid) {
  constexpr Index kMostCells = 100'000;
  const std::vector<double> rates = real_list("lrs", sweep.lrs);
  for (const Index depth : integer_list("depths", sweep.depths)) {
    for (const double rate : rates) {
      for (const Index warmup : integer_list("warmups", sweep.warmups)) {
        require<UsageError>(length(grid) + sweep.seeds <= kMostCells, "a sweep has at most {} cells",
                            kMostCells);
        const GridPoint point{sweep.base.model.scheme, variant, depth, rate, warmup};
        for (Index i = 0; i < sweep.seeds; ++i)
          grid.push_back(cell_of(sweep, point, sweep.base.engine.seed + i));
      }
    }
  }
}

}  // namespace

Settings Sweep::settings() {
  const Settings grid{
      {"schemes", &schemes,
       fmt::format(
           "Schemes or variants, with commas between them, or all; by default the config's variants, or {}",
           kUsualSchemes)},
      layers_setting([this](Index layers) { depths = std::to_string(layers); },
                     "One depth to try, in place of depths"),
      {"depths", &depths, "The depths to try, as layers in each stack, with commas between them"},
      {"lrs", &lrs, "The peak learning rates to try, with commas between them"},
      {"warmups", &warmups, "The lengths of warm-up to try, in updates, with commas between them"},
      {"seeds", &seeds, "Runs of each combination, with seeds counted up from --seed"},
      {"architecture", choice(architecture, kArchitectures),
       "The stacks that the models have: encoder-decoder, encoder-only or decoder-only"},
      {"keep-snapshots", &keep_snapshots, "Keep each run's weights too, and not only its logs"}};
  return concat(
      {group("Grid", grid), without(base.settings(), {"scheme", "layers", "encoder-layers", "decoder-layers",
                                                      "lr", "warmup-updates", "no-snapshots", "profile"})});
}

VariantReader Sweep::variant_reader() {
  return [this](const std::string& name) {
    constexpr Index kMostVariants = 1000;
    check_name(name);
    const auto known = std::ranges::find(variants, name, &Variant::name);
    Variant& variant = known != variants.end() ? *known : variants.emplace_back();
    require<UsageError>(length(variants) <= kMostVariants, "a sweep has at most {} variants", kMostVariants);
    variant = {name};

    const auto keep = [&variant](const std::string& key, const std::string& word) {
      require<UsageError>(key != "layers", "a variant gives its layers as depths");
      Sweep trial;
      const Settings all = with_scheme(trial);
      const Setting& setting = find_setting(all, key);
      require<UsageError>(may_vary(setting),
                          "{} is the same for every variant, so it goes above the first of them", key);
      setting.assign({word});
      require<UsageError>(!word.empty(), "{} is empty", key);
      variant.words[key] = word;
    };
    Settings keys{{"skip", &variant.skip, ""}};
    for (const Setting& setting : with_scheme(*this)) keys.push_back({setting.name, Parsed{keep, {}}, ""});
    return keys;
  };
}

void Sweep::override_variants(const std::string& flag) {
  for (Variant& variant : variants) variant.words.erase(flag == "layers" ? "depths" : flag);
  if (flag != "schemes") return;
  const std::vector<std::string> listed = split_list("the list of schemes", schemes);
  for (Variant& variant : variants)
    variant.skip = schemes != "all" && std::ranges::count(listed, variant.name) == 0;
}

void Sweep::follow_corpus(const CorpusSize& corpus) {
  choose_for_corpus(base, corpus);
  if (base.left_to_corpus.contains("lr"))
    lrs = fmt::format("{:.1g},{:.1g},{:.1g}", base.lr / 3, base.lr, 3 * base.lr);
  if (base.left_to_corpus.contains("warmup-updates")) warmups = std::to_string(base.warmup_updates);
  base.left_to_corpus.clear();
}

std::string Sweep::toml() const {
  Sweep copy = *this;
  if (schemes.empty() && variants.empty()) copy.schemes = kUsualSchemes;
  std::string text = to_toml(copy.settings(), "sweep");
  for (Variant& variant : copy.variants) {
    Sweep seen = under(variant.name);
    Settings own = with_scheme(seen);
    std::erase_if(own, [&](const Setting& setting) { return !variant.words.contains(setting.name); });
    if (variant.skip) own.push_back({"skip", &variant.skip, ""});
    text += variant_toml(variant.name, own);
  }
  return text;
}

const Variant* Sweep::find_variant(const std::string& name) const {
  const auto found = std::ranges::find(variants, name, &Variant::name);
  return found != variants.end() ? &*found : nullptr;
}

std::vector<std::string> Sweep::labels() const {
  std::vector<std::string> names;
  if (schemes == "all") {
    for (const Scheme& scheme : base.schemes.list(schemes)) names.push_back(scheme.name);
  } else if (!schemes.empty() || variants.empty()) {
    names = split_list("the list of schemes", schemes.empty() ? kUsualSchemes : schemes);
  }
  for (const Variant& variant : variants) {
    if (variant.skip) {
      std::erase(names, variant.name);
    } else if (std::ranges::count(names, variant.name) == 0) {
      names.push_back(variant.name);
    }
  }
  require<UsageError>(!names.empty(), "every variant is skipped, and schemes names no other");
  return names;
}

Sweep Sweep::under(const std::string& label) const {
  Sweep seen = *this;
  const Variant* variant = find_variant(label);
  std::string scheme = label;
  if (variant != nullptr && variant->words.contains("scheme")) {
    scheme = variant->words.at("scheme");
    require<UsageError>(scheme == label || !is_scheme(label), "it has the name of one scheme, but runs {}",
                        scheme);
  } else if (variant != nullptr) {
    require<UsageError>(is_scheme(label), R"(it needs a scheme, such as scheme = "custom" for formulas)");
  }
  seen.base.model = under_scheme(base.model, base.schemes.find(scheme));
  if (variant == nullptr) return seen;
  const Settings all = with_scheme(seen);
  for (const auto& [key, word] : variant->words) find_setting(all, key).assign({word});
  return seen;
}

void Sweep::refuse_one_loop(const Flags& flags) const {
  for (const std::string& label : labels())
    in_variant(find_variant(label) != nullptr ? label : "",
               [&] { under(label).base.refuse_one_loop(flags); });
}

Cell Sweep::cell(const GridPoint& point, Index seed) const {
  return cell_of(under(point.label()), point, seed);
}

std::vector<Cell> Sweep::cells() const {
  require_within("seeds", seeds, 1, 1000);
  require_within("seed", base.engine.seed, 0, std::numeric_limits<Index>::max() - seeds + 1);
  std::vector<Cell> grid;
  for (const std::string& label : labels()) {
    const std::string variant = find_variant(label) != nullptr ? label : "";
    in_variant(variant, [&] { add_cells(under(label), variant, grid); });
  }
  for (const Variant& variant : variants) {  // a skipped one is recorded too
    if (variant.skip) in_variant(variant.name, [&] { under(variant.name); });
  }
  return grid;
}

std::optional<GridPoint> Sweep::point_of(const std::string& cell_name, const RunConfig& config) const {
  GridPoint point = GridPoint::of({cell_name, config});
  const std::string suffix = name_suffix(point, config.engine.seed);
  if (!cell_name.ends_with(suffix)) return std::nullopt;
  const std::string label = cell_name.substr(0, cell_name.size() - suffix.size());
  if (find_variant(label) != nullptr) point.variant = label;
  if (point.label() != label) return std::nullopt;
  return point;
}

}  // namespace deepnet::tools
