#pragma once

#include "tools/data/text_model.hpp"
#include "tools/python/commands/call.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::python {

/// A Transformer with its weights in memory: one that was loaded, or one that is being trained.
class Model {
 public:
  virtual ~Model() = default;

  /// Whatever reads or writes the weights needs one, since calls run without the GIL.
  class Lock {
   public:
    explicit Lock(Model& model) : busy_(model.busy_) {
      require(!busy_.exchange(true), "another call is using this model");
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { busy_ = false; }

   private:
    std::atomic<bool>& busy_;
  };

  virtual const Transformer& transformer() const = 0;
  virtual const Weights<float>& weights() const = 0;
  virtual Weights<float>& weights_to_change() = 0;
  virtual tools::TextModel text_model() const = 0;
  /// Empty unless it comes from a run.
  std::optional<tools::StoredModel> stored() const {
    const tools::TextModel model = text_model();
    if (model.run == nullptr) return std::nullopt;
    return tools::StoredModel{*model.run, *model.vocabulary, transformer(), weights()};
  }
  /// The files that saving must not replace.
  virtual std::vector<Path> inputs() const = 0;
  /// The file that save() writes. With `whole`, it also has what probe needs of a run's data.
  virtual tools::ModelFile file(bool whole) const = 0;

  /// That whole file, for a command to read. It needs the GIL.
  std::shared_ptr<const File> in_memory();

 private:
  std::atomic<bool> busy_{false};
};

}  // namespace deepnet::python
