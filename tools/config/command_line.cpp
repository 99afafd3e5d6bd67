#include "tools/config/command_line.hpp"

#include "tools/config/text_defaults.hpp"
#include "tools/io/console.hpp"
#include "tools/io/json.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

std::vector<std::string> words_of(const Setting& setting) {
  return setting.is_list() ? *std::get<std::vector<std::string>*>(setting.value)
                           : std::vector{setting.text()};
}

std::string as_flag(const Setting& setting) {
  std::string flag = "--" + setting.name;
  if (setting.is_switch()) return setting.text() == "true" ? flag : flag + "=false";
  for (const std::string& word : words_of(setting))
    flag += (word.starts_with('-') && !setting.is_list() ? "=" : " ") + shell_quoted(word);
  return flag;
}

std::string python_value(const Setting& setting) {
  std::string text = setting.text();
  if (setting.is_switch()) return text == "true" ? "True" : "False";
  if (setting.name == "scheme" && SchemeTable::is_function(text)) {
    const std::string name = SchemeTable::function_name(text);
    return name == "lambda" ? "scheme" : name;
  }
  if (!setting.is_text() && !setting.is_list()) return text;
  std::vector<std::string> items = words_of(setting);
  for (std::string& item : items) item = to_text(item);
  return items.size() == 1 ? items.front() : "[" + join(items, ", ") + "]";
}

std::string written(const RunConfig& config, const Settings& settings) {
  std::vector<std::string> parts;
  for (const Setting& setting : settings)
    parts.push_back(config.from_python ? replace_all(setting.name, "-", "_") + "=" + python_value(setting)
                                       : as_flag(setting));
  if (config.weights_in_memory) parts.emplace_back("weights=weights");
  return config.from_python ? "deepnet.train(" + join(parts, ", ") + ")"
                            : "deepnet train " + join(parts, " ");
}

}  // namespace

std::string command_for(RunConfig config) {
  RunConfig usual;
  usual.data = {.toy = {.task = config.data.toy.task}, .text = config.data.text};
  usual.data.resolve();
  usual.data.text = {};
  usual.shards = config.shards;  // which the run chose for itself, most often
  const Settings defaults = usual.settings();
  const Settings settings = typed_only(config.settings());
  const auto is_default = [&](const std::string& name) {
    return find_setting(settings, name).text() == find_setting(defaults, name).text();
  };

  std::set<std::string> always{"scheme", "encoder-layers", "decoder-layers", "task",
                               "lr",     "warmup-updates", "max-update"};
  // The default of each of these depends on the other.
  for (const auto& [one, other] : {std::pair("min-length", "max-length"), {"batch-size", "max-tokens"}}) {
    if (!is_default(one) || !is_default(other)) always.insert({one, other});
  }
  if (config.data.text.used()) {  // where the corpus would choose otherwise
    RunConfig unset = config;
    leave_to_corpus(unset, [](const std::string& name) { return name == "valid-tokenize"; });
    always.merge(unset.left_to_corpus);
  }
  Settings shown;
  for (const Setting& setting : settings) {
    if (setting.persistence == Persistence::local || setting.text().empty()) continue;
    if (!is_default(setting.name) || always.contains(setting.name)) shown.push_back(setting);
  }
  return written(config, shown);
}

std::string resume_command(const RunConfig& config, std::optional<double> rate) {
  RunConfig again = config;
  again.resume = true;
  again.lr = rate.value_or(0);
  again.weights_in_memory = nullptr;
  const Settings all = again.settings();
  Settings shown{find_setting(all, "resume"), find_setting(all, "save-dir")};
  if (rate) shown.push_back(find_setting(all, "lr"));
  if (SchemeTable::is_function(config.model.scheme)) shown.push_back(find_setting(all, "scheme"));
  return written(again, shown);
}

}  // namespace deepnet::tools
