#include "tools/interop/export.hpp"

#include "models/decoding/search_plan.hpp"
#include "models/transformer/config_fields.hpp"
#include "tools/interop/folder_writer.hpp"
#include "tools/interop/model_folder.hpp"
#include "tools/interop/tokenizer.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::tools {
namespace {

/// What Translator and the decoder put around a line.
Framing framing_of(const StoredModel& stored) {
  Framing framing;
  if (stored.config.model.encoder_layers == 0) framing.before.push_back(kBos);
  const std::vector<std::string>& languages = stored.vocabulary.languages();
  if (languages.size() == 1)
    std::ranges::copy(stored.vocabulary.tag(languages.front()), std::back_inserter(framing.before));
  if (!stored.config.data.text.is_language_model()) framing.after.push_back(kEos);
  return framing;
}

/// The files other than the weights, by name.
std::map<std::string, std::string> text_files(const StoredModel& stored, Json config) {
  const bool decoder_only = stored.config.model.encoder_layers == 0;
  const Index longest_source = stored.config.data.max_positions;
  const SearchOptions search = default_search(stored.config, stored.vocabulary);
  const Index most_tokens = 1 + (decoder_only ? longest_source : 0) + output_limit(search, longest_source);

  const Json ids{{"pad_token_id", kPad}, {"bos_token_id", kBos}, {"eos_token_id", kEos}};
  config.update(ids);
  config.update({{"max_position_embeddings", most_tokens}, {"dtype", "float32"}});

  std::vector<Token> never_written{kPad, kBos};
  never_written.insert(never_written.end(), search.banned.begin(), search.banned.end());
  Json generation{{"max_length", most_tokens}, {"do_sample", false}, {"suppress_tokens", never_written}};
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

  std::map<std::string, std::string> files{
      {ModelFolder::kConfig, signed_text(config)},
      {"generation_config.json", signed_text(generation)},
      {"tokenizer_config.json", signed_text(tokenizer)},
      {"tokenizer.json", to_text(tokenizer_json(stored.vocabulary, framing_of(stored))) + "\n"}};
  if (decoder_only) files[kPieceModel] = sentencepiece_model(stored.vocabulary);
  return files;
}

/// Refuses the parts of a block that the conversions know nothing of.
void require_plain_block(const ModelConfig& model) {
  const ModelConfig usual;
  const std::set<std::string_view> converted{"kv-heads", "activation", "positions", "no-biases",
                                             "rotary-base"};
  const auto check = [&](const ConfigField& field, const auto& value, const auto& unset) {
    const bool fits = converted.contains(field.name) ||
                      (field.name == std::string_view("head-dim") && model.encoder_layers == 0);
    require<UsageError>(field.kind != ConfigField::Kind::block || value == unset || fits,
                        "this model cannot be written for transformers: it has {}, which its {} lacks",
                        field.name, model.encoder_layers > 0 ? "Marian" : "Llama");
  };
  for_each_field(check, model, usual);
}

}  // namespace

std::string export_to_transformers(const Path& folder, const StoredModel& stored, Outputs& outputs,
                                   const std::string& vocabulary_file) {
  const ModelConfig& model = stored.model.config();
  require<UsageError>(
      model.decoder_layers > 0,
      "this model cannot be written for transformers: it has no decoder, and both Marian and Llama do");
  require_plain_block(model);
  const Converted converted = model.encoder_layers > 0 ? to_marian(stored.model, stored.weights)
                                                       : to_llama(stored.model, stored.weights);
  std::map<std::string, std::string> texts = text_files(stored, converted.config);
  if (!vocabulary_file.empty()) {
    require<UsageError>(vocabulary_file == kPieceModel ||
                            !(texts.contains(vocabulary_file) || is_part_of_a_model(vocabulary_file)),
                        "writing {} would destroy another output of this command",
                        (folder / vocabulary_file).string());
    texts.emplace(vocabulary_file, stored.vocabulary.to_share());
  }
  return write_folder(folder, converted, std::move(texts), outputs, vocabulary_file);
}

std::string export_to_transformers(const Path& folder, const Transformer& model,
                                   const Weights<float>& weights, const ForeignOrigin& origin,
                                   Outputs& outputs) {
  const Converted converted = to_own_family(model, weights, origin.json(ModelFolder::kConfig));
  std::map<std::string, std::string> texts = origin.files;
  texts[ModelFolder::kConfig] = signed_text(converted.config);
  return write_folder(folder, converted, std::move(texts), outputs, "");
}

}  // namespace deepnet::tools
