#pragma once

// tests/crosscheck/write_fixtures.py made the folders of fixtures/transformers, and their expected figures.

#include "tests/cli/program.hpp"

namespace deepnet::test {

/// A terminal with a copy of the fixtures, and the sentences of batch.json as the corpus ids.jsonl.
struct WithCheckpoints : Terminal {
  WithCheckpoints() {
    std::filesystem::copy(fixture("transformers"), *this / "", std::filesystem::copy_options::recursive);
    const Json batch = Json::parse(read("batch.json"));
    std::string lines;
    for (const Json& ids : batch["tokens"]) lines += ids.dump() + "\n";
    write("ids.jsonl", lines);
  }

  /// Whether `probe` refuses a folder once `patch` is merged into one of its JSON files.
  bool refuses_patched(const std::string& file, const std::string& patch, std::string_view cause) const {
    const std::string before = read(file);
    Json json = Json::parse(before);
    json.merge_patch(Json::parse(patch));
    write(file, json.dump());
    const Outcome outcome = (*this)("probe --corpus ids.jsonl " + file.substr(0, file.find('/')));
    write(file, before);
    return outcome.refused(1, cause);
  }
  double loss_of(const std::string& model, const std::string& corpus = "ids.jsonl") const {
    return (*this)(fmt::format("eval {} {} --json", model, corpus)).json()["loss"];
  }
};

}  // namespace deepnet::test
