#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/random.hpp"
#include "engine/tape.hpp"

namespace deepnet {

/// What a tensor is for. Code that treats some tensors differently asks this, and never their names.
enum class Role {
  none,
  embedding,
  query,
  key,
  value,
  attention_output,
  ffn_in,
  ffn_out,
  output_projection,
  norm_gain,
  norm_bias,
  bias,
  scheme,    ///< a residual scheme's own, such as ReZero's gain
  ffn_gate,  ///< SwiGLU's third matrix
};

/// A named tensor of a model, and how it starts: at `mean`, plus normal noise of `deviation`.
struct TensorInfo {
  std::string name;
  Shape shape;
  double mean = 0;
  double deviation = 0;
  Index sublayer = -1;  ///< the model's sublayer that it belongs to; -1 for embeddings and the like
  Index offset = 0;     ///< in the flat buffer; set by Layout::add
  Role role = Role::none;
  /// Whether its gradient is zero by construction, as a key bias's is, so that a zero is no alarm.
  bool inert = false;
  /// The optimizer multiplies its learning rate, Adam's epsilon and its weight decay by these.
  double rate_factor = 1;
  double epsilon_factor = 1;
  double decay_factor = 1;

  /// Whether it is a gain, a bias or a scheme's own, and not one of f's matrices. With no role, that goes by
  /// its rank.
  bool is_vector() const;
  /// Whether it is an embedding or the output projection.
  bool is_table() const { return role == Role::embedding || role == Role::output_projection; }
  /// Whether it is one of V, O, fc1 and fc2, which DeepNet draws β times smaller.
  bool is_on_value_path() const;
};

/// Where each tensor lies in the flat buffers that hold weights, gradients and Adam's moments.
class Layout {
 public:
  /// What a Parameter stands for: some adjacent tensors.
  struct Block {
    Shape shape;
    Index offset = 0;
    Index first_tensor = 0;
    Index tensor_count = 0;
  };

  /// A second name for a tensor, as when the output projection is tied to the embeddings.
  struct Alias {
    std::string name;
    Index tensor = 0;  ///< its position in tensors()
  };

  /// Adds tensors as one parameter, stacked along their first axis, in which alone they may differ. No two
  /// may share a name.
  Parameter add(std::vector<TensorInfo> parts);
  /// Files will hold this parameter, which must be one tensor, under `name` too.
  void add_alias(std::string name, Parameter parameter);

  /// In the order they were added; a Parameter's id is its position in blocks().
  const std::vector<TensorInfo>& tensors() const { return tensors_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  const std::vector<Alias>& aliases() const { return aliases_; }
  /// The position in tensors() of the one that has this name or alias.
  Index find(std::string_view name) const;
  /// Where in a flat buffer part `part` of `parts` starts. Parts are of about equal size, and split no block.
  Index part_start(Index part, Index parts) const;
  /// What a file of these weights says of their model, beside the tensors. A Transformer fills it in.
  std::map<std::string, std::string> description;

  /// The number of trainable numbers.
  Index parameter_count() const { return parameter_count_; }
  /// The length of a flat buffer, with the padding that aligns each block.
  Index buffer_size() const { return buffer_size_; }

 private:
  bool has_name(const std::string& name) const;

  std::vector<TensorInfo> tensors_;
  std::vector<Block> blocks_;
  std::vector<Alias> aliases_;
  std::unordered_map<std::string, Index> positions_;  // in tensors_
  Index parameter_count_ = 0;
  Index buffer_size_ = 0;
};

/// One number for each of a layout's parameters, in one flat buffer. It starts at zero.
template <Real T>
class Weights {
 public:
  explicit Weights(std::shared_ptr<const Layout> layout);

  const std::shared_ptr<const Layout>& layout() const { return layout_; }
  /// The flat buffer, and one tensor of it.
  T* data() { return pages_.as<T>(); }
  const T* data() const { return pages_.as<T>(); }
  View<T> operator[](const TensorInfo& tensor) { return {data() + tensor.offset, tensor.shape}; }
  View<const T> operator[](const TensorInfo& tensor) const { return {data() + tensor.offset, tensor.shape}; }

  /// The updates that an Optimizer has made to them, which is a formula's t. Files keep it.
  Index updates() const { return updates_; }
  void set_updates(Index updates) { updates_ = updates; }

  /// Draws every tensor from a key folded with its name, so it does not depend on the other tensors.
  void initialise(Key key);
  /// Takes the values of weights with the same layout.
  void copy_from(const Weights& other);

  /// Puts a parameter on the tape, without copying. Backward hands its gradient to `sink`, if there is one.
  /// An absent parameter gives an empty Var.
  Var<T> on(Tape<T>& tape, Parameter parameter, GradientSink<T>* sink = nullptr,
            ReadBy readers = ReadBy::any_op) const;

 private:
  std::shared_ptr<const Layout> layout_;
  detail::Pages pages_;
  Index updates_ = 0;
};

}  // namespace deepnet
