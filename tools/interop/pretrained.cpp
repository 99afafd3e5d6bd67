#include "tools/interop/pretrained.hpp"

#include <set>

#include "engine/threads.hpp"

namespace deepnet::tools {
namespace {

using Stored = Renaming::Stored;

Shape stored_shape(const Shape& ours, Stored stored) {
  if (stored == Stored::as_ours) return ours;
  const Index columns = stored == Stored::third ? 3 * ours[0] : ours[0];
  return ours.rank() == 1 ? Shape{columns} : Shape{ours[1], columns};
}

/// Which third of the fused projection a tensor is. A bias follows its matrix's name.
Index third_of(const TensorInfo& tensor) {
  const auto is = [&](const char* projection) { return tensor.name.find(projection) != std::string::npos; };
  if (is(".k_proj.")) return 1;
  return is(".v_proj.") ? 2 : 0;
}

/// Constants that older versions of `transformers` saved: the causal mask, and the rotary frequencies.
bool is_buffer(const std::string& name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with("rotary_emb.inv_freq") || name.ends_with("position_ids");
}

}  // namespace

Pretrained::Pretrained(const Path& folder)
    : described_(described_by(ModelFolder::read_config(folder), (folder / ModelFolder::kConfig).string())),
      files_(folder) {
  const std::string_view usual = described_.family->prefix;
  const auto has_prefix = [&](const auto& tensor) { return tensor.first.starts_with(usual); };
  if (std::ranges::any_of(files_.tensors(), has_prefix)) prefix_ = usual;
  // A damaged config may ask for many more layers than there are. This refuses it before they are laid out.
  for (Index layer = 0; layer < described_.model.decoder_layers; ++layer)
    files_.file_of(source_of(fmt::format("decoder.layers.{}.ffn.fc2.weight", layer)).name);
  check_tensors(folder);
}

ForeignTensor Pretrained::source_of(std::string_view ours) const {
  return foreign_tensor(*described_.family, prefix_, ours).value();
}

void Pretrained::check_tensors(const Path& folder) const {
  const Transformer model(described_.model);
  std::set<std::string> used;
  for (const TensorInfo& tensor : model.layout()->tensors()) {
    const auto [name, stored] = source_of(tensor.name);
    const TensorReader& file = files_.file_of(name);
    const Shape wanted = stored_shape(tensor.shape, stored);
    require(file.entry(name).shape == wanted, "{}: {} is {}, but {} calls for {}", file.name(), name,
            file.entry(name).shape, ModelFolder::kConfig, wanted);
    file.read<float>(name, {nullptr, {0}});  // refuses a dtype that cannot be read
    used.insert(name);
  }
  if (described_.model.tie_embeddings && files_.has(kForeignOutput)) {
    const std::string table = source_of("decoder.embed_tokens.weight").name;
    require(files_.file_of(table).has_copy(table, files_.file_of(kForeignOutput), kForeignOutput),
            "{}: tie_word_embeddings is true, but {} and {} differ", folder.string(), kForeignOutput, table);
    used.insert(kForeignOutput);
  }
  std::vector<std::string> unused;
  for (const auto& [name, file] : files_.tensors()) {
    if (!used.contains(name) && !is_buffer(name)) unused.push_back(name.substr(0, 200));
  }
  require(unused.empty(), "{} has tensors that the {} of its {} lacks: {}", folder.string(),
          described_.family->title, ModelFolder::kConfig, listed(unused));
}

template <Real T>
Weights<T> Pretrained::weights(const Transformer& model) const {
  Weights<T> weights(model.layout());
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  parallel_for(length(tensors), [&](Index i) {
    const View<T> ours = weights[tensors[i]];
    const auto [name, stored] = source_of(tensors[i].name);
    const TensorReader& file = files_.file_of(name);
    if (stored == Stored::as_ours) return file.read(name, ours);

    // Their row r holds our column r. A bias is a matrix of one column.
    const Index outputs = ours.shape()[0];
    const Index inputs = ours.size() / outputs;
    const Index stride = file.entry(name).shape.cols();
    const Index first = stored == Stored::third ? third_of(tensors[i]) * outputs : 0;
    std::vector<T> row(outputs);
    for (Index r = 0; r < inputs; ++r) {
      file.read<T>(name, {row.data(), {outputs}}, r * stride + first);
      for (Index c = 0; c < outputs; ++c) ours[c * inputs + r] = row[c];
    }
  });
  return weights;
}

template Weights<float> Pretrained::weights(const Transformer&) const;
template Weights<double> Pretrained::weights(const Transformer&) const;

}  // namespace deepnet::tools
