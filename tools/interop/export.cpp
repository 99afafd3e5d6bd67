#include "tools/interop/export.hpp"

#include "models/decoding/search_plan.hpp"
#include "tools/evaluate/translator.hpp"
#include "tools/interop/conversion.hpp"
#include "tools/interop/model_folder.hpp"
#include "tools/interop/tokenizer.hpp"

namespace deepnet::tools {
namespace {

/// What Translator and the decoder put around a line.
Framing framing_of(const StoredModel& stored) {
  Framing framing;
  if (stored.config.model.encoder_layers == 0) framing.before.push_back(kBos);
  const std::vector<std::string>& languages = stored.vocabulary.languages();
  if (languages.size() == 1) framing.before.push_back(stored.vocabulary.tag(languages.front()));
  if (!stored.config.data.text.is_language_model()) framing.after.push_back(kEos);
  return framing;
}

/// The files other than the weights, by name.
std::map<std::string, std::string> text_files(const StoredModel& stored, Json config) {
  const bool decoder_only = stored.config.model.encoder_layers == 0;
  const Index longest_source = stored.config.data.max_positions;
  const SearchOptions search = default_search(stored.config, stored.vocabulary);
  const Index most_tokens =
      1 + (decoder_only ? longest_source : 0) + detail::output_limit(search, longest_source);

  const Json ids{{"pad_token_id", kPad}, {"bos_token_id", kBos}, {"eos_token_id", kEos}};
  config.update(ids);
  config.update({{"max_position_embeddings", most_tokens}, {"dtype", "float32"}});

  std::vector<Token> never_written{kPad, kBos};
  never_written.insert(never_written.end(), search.banned.begin(), search.banned.end());
  Json generation{{"max_length", most_tokens}, {"suppress_tokens", never_written}};
  generation.update(ids);
  if (!decoder_only) generation["decoder_start_token_id"] = kBos;

  Json tokenizer{{"tokenizer_class", "PreTrainedTokenizerFast"},
                 {"pad_token", kSpecialTokens[kPad]},
                 {"bos_token", kSpecialTokens[kBos]},
                 {"eos_token", kSpecialTokens[kEos]},
                 {"unk_token", kSpecialTokens[kUnk]},
                 {"split_special_tokens", true},
                 {"clean_up_tokenization_spaces", false},
                 {"model_input_names", Json::array({"input_ids", "attention_mask"})},
                 {"model_max_length", longest_source + (decoder_only ? 1 : 0)},
                 {"padding_side", decoder_only ? "left" : "right"}};

  const auto signed_text = [](Json& json) {
    json["exported_by"] = "deepnet";  // by which kind_of() knows it
    return to_text(json, 2) + "\n";
  };
  return {{ModelFolder::kConfig, signed_text(config)},
          {"generation_config.json", signed_text(generation)},
          {"tokenizer_config.json", signed_text(tokenizer)},
          {"tokenizer.json", to_text(tokenizer_json(stored.vocabulary, framing_of(stored))) + "\n"}};
}

}  // namespace

std::string export_to_transformers(const Path& folder, const StoredModel& stored, Outputs& outputs) {
  const ModelConfig& model = stored.model.config();
  require<UsageError>(
      model.decoder_layers > 0,
      "this model cannot be written for transformers: it has no decoder, and both Marian and Llama do");
  const Converted converted = model.encoder_layers > 0 ? to_marian(stored.model, stored.weights)
                                                       : to_llama(stored.model, stored.weights);
  const std::map<std::string, std::string> files = text_files(stored, converted.config);

  if (std::filesystem::exists(folder)) {
    require<UsageError>(std::filesystem::is_directory(folder), "{} is a file, and this format needs a folder",
                        folder.string());
    outputs.writes(folder / ModelFolder::kWeights, FileKind::transformers);
    for (const auto& [name, text] : files) outputs.writes(folder / name, FileKind::transformers);
  }
  make_folder(folder);
  TensorWriter weights;
  for (const auto& [name, tensor] : converted.tensors)
    weights.add<float>(name, {tensor.values.data(), tensor.shape});
  weights.write(folder / ModelFolder::kWeights, {{"format", "pt"}, {"exported_by", "deepnet"}});
  for (const auto& [name, text] : files) write_file(folder / name, text);
  return converted.config["architectures"][0];
}

}  // namespace deepnet::tools
