#include "tools/interop/pretrained.hpp"

#include <set>

#include "engine/threads.hpp"
#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// Constants that older versions of `transformers` saved, and the parts of a BERT that predict no masked
/// token.
bool is_spare(const std::string& name) {
  const auto ends_it = [&](const char* end) { return name.ends_with(end); };
  return std::ranges::any_of(std::array{".attn.bias", ".attention.bias", ".masked_bias",
                                        "rotary_emb.inv_freq", "position_ids"},
                             ends_it) ||
         name.starts_with("bert.pooler.") || name.starts_with("cls.seq_relationship.");
}

}  // namespace

Pretrained::Pretrained(const Path& folder)
    : folder_(folder),
      described_(described_by(ModelFolder::read_config(folder), (folder / ModelFolder::kConfig).string())),
      files_(folder) {
  const std::string_view usual = described_.family->prefix;
  const auto has_prefix = [&](const auto& tensor) { return tensor.first.starts_with(usual); };
  if (std::ranges::any_of(files_.tensors(), has_prefix)) prefix_ = usual;
  // A damaged config may ask for many more layers than there are. This refuses it before they are laid out.
  for (Index layer = 0; layer < config().encoder_layers + config().decoder_layers; ++layer)
    files_.file_of(source_of(fmt::format("stack.layers.{}.ffn.fc2.weight", layer), {1}).name);
  require(!config().output_head || files_.has(source_of("stack.head.dense.weight", {1}).name),
          "{} has no head for masked tokens, so it gives no loss; deepnet reads a {}", folder.string(),
          described_.family->architecture);
  check(Transformer(config()));
}

ForeignOrigin Pretrained::origin() const {
  ForeignOrigin origin{described_.family->title};
  for (const char* name : ForeignOrigin::kFiles) {
    if (std::string bytes = files_.bytes_of(name); !bytes.empty()) origin.files[name] = std::move(bytes);
  }
  origin.files[ModelFolder::kConfig] = read_text(folder_ / ModelFolder::kConfig, kMaxConfigBytes);
  return origin;
}

ForeignTensor Pretrained::source_of(std::string_view ours, const Shape& shape) const {
  std::optional<ForeignTensor> theirs = foreign_tensor(*described_.family, prefix_, config(), ours, shape);
  require(theirs.has_value(), "a {} has no tensor for {}", described_.family->title, ours);
  // The first BERTs have TensorFlow's names for a norm's two.
  const std::string early =
      replace_all(replace_all(theirs.value().name, "LayerNorm.weight", "LayerNorm.gamma"), "LayerNorm.bias",
                  "LayerNorm.beta");
  if (files_.has(early)) theirs.value().name = early;
  return theirs.value();
}

void Pretrained::check(const Transformer& model) const {
  const Layout& layout = *model.layout();
  std::set<std::string> used;
  for (const TensorInfo& tensor : layout.tensors()) {
    const ForeignTensor theirs = source_of(tensor.name, tensor.shape);
    const TensorReader& file = files_.file_of(theirs.name);
    require(file.entry(theirs.name).shape == theirs.shape, "{}: {} is {}, but {} calls for {}", file.name(),
            theirs.name, file.entry(theirs.name).shape,
            model.config() == config() ? ModelFolder::kConfig : "the model", theirs.shape);
    file.read<float>(theirs.name, {nullptr, {0}});  // refuses a dtype that cannot be read
    used.insert(theirs.name);
  }
  // What is tied may be stored under both its names.
  const auto check_copy = [&](const std::string& original, const std::string& copy) {
    if (!files_.has(copy)) return;
    require(files_.file_of(original).has_copy(original, files_.file_of(copy), copy),
            "{}: tie_word_embeddings is true, but {} and {} differ", folder_.string(), copy, original);
    used.insert(copy);
  };
  for (const Layout::Alias& alias : layout.aliases()) {
    const TensorInfo& table = layout.tensors()[alias.tensor];
    check_copy(source_of(table.name, table.shape).name, source_of(alias.name, table.shape).name);
  }
  if (model.config().output_head)
    check_copy(source_of("stack.head.bias", {1}).name, source_of("stack.output_projection.bias", {1}).name);

  std::vector<std::string> unused;
  for (const auto& [name, file] : files_.tensors()) {
    if (!used.contains(name) && !is_spare(name)) unused.push_back(name.substr(0, 200));
  }
  require(unused.empty(), "{} has tensors that the {} of {} lacks: {}", folder_.string(),
          described_.family->title, model.config() == config() ? "its config.json" : "these flags",
          listed(unused));
}

template <Real T>
Weights<T> Pretrained::weights(const Transformer& model) const {
  Weights<T> weights(model.layout());
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  parallel_for(length(tensors), [&](Index i) {
    const View<T> ours = weights[tensors[i]];
    const ForeignTensor theirs = source_of(tensors[i].name, ours.shape());
    const TensorReader& file = files_.file_of(theirs.name);
    const Index rows = ours.shape()[0];
    const Index cols = ours.size() / rows;
    if (!theirs.transposed) {
      const Index run = theirs.run > 0 ? theirs.run : rows;
      for (Index r = 0; r < rows; r += run)
        file.read<T>(theirs.name, {ours.data() + r * cols, {run * cols}}, theirs.row_of(r) * cols);
      return;
    }
    std::vector<T> column(rows);
    for (Index c = 0; c < cols; ++c) {
      file.read<T>(theirs.name, {column.data(), {rows}}, c * theirs.shape.cols() + theirs.first_row);
      for (Index r = 0; r < rows; ++r) ours[r * cols + c] = column[r];
    }
  });
  return weights;
}

template Weights<float> Pretrained::weights(const Transformer&) const;
template Weights<double> Pretrained::weights(const Transformer&) const;

}  // namespace deepnet::tools
