#include "tools/config/layer_list.hpp"

#include "models/config.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

Setting skipped_layers_setting(std::string& list) {
  return {"skip-layers", free_text(list),
          "Leave out these layers, as in 5,8-10. They count from 0, and the encoder's first"};
}

Settings LayerList::settings() {
  return {skipped_layers_setting(skipped),
          {"keep-layers", free_text(kept),
           "Keep only these layers, in this order; 0-7,4-11 repeats four of twelve"}};
}

std::vector<Index> LayerList::layers(Index count) const {
  require<UsageError>(kept.empty() || skipped.empty(), "skip-layers and keep-layers exclude each other");
  std::vector<Index> layers;
  for (const Range some :
       kept.empty() ? std::vector{Range{0, count}} : layer_ranges("keep-layers", kept, count)) {
    for (Index layer = some.first; layer < some.last; ++layer) layers.push_back(layer);
    require_within("the number of layers", length(layers), 1, 2 * ModelConfig::kMaxLayers);
  }
  for (const Range some : layer_ranges("skip-layers", skipped, count))
    std::erase_if(layers, [&](Index layer) { return some.contains(layer); });
  return layers;
}

std::vector<Range> layer_ranges(const char* name, const std::string& list, Index count) {
  std::vector<Range> ranges;
  if (list.empty()) return ranges;
  for (const std::string_view item : split(list, ',')) {
    const std::vector<std::string_view> ends = split(item, '-');
    const Index first = parse_integer(squeeze_spaces(ends.front())).value_or(-1);
    const Index last = parse_integer(squeeze_spaces(ends.back())).value_or(-1);
    require<UsageError>(ends.size() <= 2 && first >= 0 && first <= last,
                        "{} takes numbers and ranges, as in 5,8-10, and not '{:.40}'", name, item);
    require<UsageError>(last < count, "{} has layer {}, but the model's layers are 0 to {}", name, last,
                        count - 1);
    ranges.push_back({first, last + 1});
  }
  return ranges;
}

}  // namespace deepnet::tools
