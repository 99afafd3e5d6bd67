#pragma once

// Reverse-mode autograd. Ops append nodes to a tape in the order they run. That order is already
// topological, so backward is one loop from the end, and nothing recurses at any depth.

#include <new>
#include <type_traits>
#include <vector>

#include "engine/gradient_sink.hpp"
#include "engine/memory.hpp"
#include "engine/products.hpp"
#include "engine/tensor.hpp"

namespace deepnet {

template <Real T>
class Tape;
template <Real T>
class PackedWeights;

/// A handle to a tensor on a tape. Copy it freely; it is valid until the Scope it was made in ends.
template <Real T>
class Var {
 public:
  Var() = default;
  /// False for a default-constructed Var, which ops take to mean "absent".
  explicit operator bool() const { return tape_ != nullptr; }

  /// The tape that holds it.
  Tape<T>& tape() const {
    require(tape_ != nullptr, "this Var is empty: no op has made it");
    return *tape_;
  }
  /// As in Shape.
  Shape shape() const { return node().value.shape(); }
  Index size() const { return node().value.size(); }
  Index rows() const { return node().value.rows(); }
  Index cols() const { return node().value.cols(); }

  /// Its numbers. Only the op that makes a Var should write them.
  View<T> value() const { return node().value; }
  /// The value of a tensor with one element.
  T item() const {
    require(size() == 1, "item: the tensor is {}, not one number", shape());
    return value()[0];
  }

  /// The gradient so far, to read or add to; zero at first. Backward frees a gradient once it has used it,
  /// unless the Var is a `Tape::variable` or has called keep_grad(). Reading a freed one is an Error.
  View<T> grad() const { return tape().grad_of(node()); }
  /// Keeps the gradient after backward. Like a variable's, it adds up over several calls of backward.
  Var keep_grad() const {
    node().keeps_grad = true;
    return *this;
  }
  bool keeps_grad() const { return node().keeps_grad; }
  /// Like grad(), but leaves the first write to the caller, which saves zeroing.
  GradientSlot<T> grad_slot() const { return tape().grad_slot(node()); }

 private:
  friend class Tape<T>;
  Var(Tape<T>* tape, Index index, Index serial) : tape_(tape), index_(index), serial_(serial) {}
  auto& node() const { return tape().node_of(*this); }

  Tape<T>* tape_ = nullptr;
  Index index_ = 0;
  Index serial_ = 0;  // tells this node from a later one in the same place
};

/// Is told what a tape does. A profiler is one, and Graphviz another.
class Tracer {
 public:
  virtual ~Tracer() = default;
  /// `op` starts its forward or its backward computation.
  virtual void enter(const char* /*op*/, bool /*backward*/) {}
  /// `op` has made value number `id`, and reads value number `input` for it.
  virtual void made(Index /*id*/, const char* /*op*/, const Shape& /*shape*/) {}
  virtual void reads(Index /*id*/, Index /*input*/) {}
};

/// Holds the values of one computation and the way back through it. One thread uses a tape at a time.
template <Real T>
class Tape {
 public:
  Tape() = default;
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() { rewind({}); }

  /// An input, copied from `values`, whose gradient can be read after backward.
  Var<T> variable(const Shape& shape, std::span<const T> values);
  Var<T> variable(const Shape& shape, std::initializer_list<T> values) {
    return variable(shape, std::span<const T>(values.begin(), values.size()));
  }

  /// The uninitialised result of `op` (a string literal), for the op to fill and then record().
  Var<T> make(const char* op, const Shape& shape, std::initializer_list<Var<T>> inputs = {});
  /// Puts memory that outlives the tape on it, without copying.
  Var<T> borrow(const char* op, const View<T>& value);
  /// Borrows a parameter's weights. Backward hands their gradient to `sink`, if there is one.
  Var<T> parameter(Parameter parameter, const View<T>& value, GradientSink<T>* sink, ReadBy readers);

  /// Backward will call `gradient(dy)`, which adds to the grad() of y's inputs.
  template <std::invocable<View<const T>> Gradient>
  void record(Var<T> y, Gradient gradient) {
    static_assert(alignof(Gradient) <= 64);
    if (!recording_) return;
    Node& node = node_of(y);
    require(node.closure == nullptr && node.sink == nullptr, "record: this {} already has a gradient",
            node.op);
    node.closure = new (arena_.allocate(sizeof(Gradient))) Gradient(std::move(gradient));
    node.call = [](void* closure, const View<const T>& dy) { (*static_cast<Gradient*>(closure))(dy); };
    if constexpr (!std::is_trivially_destructible_v<Gradient>) {
      node.destroy = [](void* closure) { static_cast<Gradient*>(closure)->~Gradient(); };
    }
  }

  /// Backward will call `visit()` when it has undone everything made after this point.
  template <std::invocable Visit>
  void on_backward(const char* op, Visit visit) {
    if (!recording_) return;
    const Var<T> marker = make(op, {0});
    marker.grad_slot();  // backward visits the nodes that have a gradient
    record(marker, [visit = std::move(visit)](View<const T> /*dy*/) { visit(); });
  }

  /// Uninitialised working memory that lasts as long as the Vars made now.
  template <typename U = T>
  std::span<U> scratch(Index count) {
    static_assert(std::is_trivially_destructible_v<U>);
    return {static_cast<U*>(arena_.allocate(count * Index{sizeof(U)})), static_cast<std::size_t>(count)};
  }
  /// A copy of `values` that lasts as long as the Vars made now, for a gradient to capture.
  template <typename U>
  std::span<const U> keep(std::span<const U> values) {
    const std::span<U> kept = scratch<U>(length(values));
    std::uninitialized_copy(values.begin(), values.end(), kept.begin());
    return kept;
  }

  /// A new object that lasts as long as the Vars made now, for a gradient to refer to.
  template <typename U, typename... Arguments>
  U& hold(Arguments&&... arguments) {
    static_assert(alignof(U) <= 64);
    Node& node = node_of(make("held", {0}));
    U* object = new (arena_.allocate(sizeof(U))) U(std::forward<Arguments>(arguments)...);
    node.closure = object;
    node.destroy = [](void* held) { static_cast<U*>(held)->~U(); };
    return *object;
  }

  /// Adds d(loss)/dx to every variable and parameter x that the scalar `loss` depends on.
  /// If it throws, some gradients are partial, and it is refused until the Vars that hold them are gone.
  void backward(Var<T> loss);

  /// The memory that the tape holds for backward: values, closures and nodes.
  Index bytes() const { return arena_.bytes() + length(nodes_) * Index{sizeof(Node)}; }
  /// False inside a Scope that switched recording off.
  bool recording() const { return recording_; }
  /// Tells `tracer` of every op from now on; nullptr stops that.
  void trace(Tracer* tracer) { tracer_ = tracer; }
  /// Chooses what computes the products of linear, matmul and projection_loss from now on.
  void use(Products products) { products_ = products; }
  Products products() const { return products_; }
  /// Chooses the precision of the same products. Attention's own stay in T.
  void use(ProductPrecision precision) {
    require(precision == ProductPrecision::f32 || std::is_same_v<T, float>,
            "bf16 and i16 need a Tape<float>, not a Tape<double>");
    precision_ = precision;
  }
  ProductPrecision precision() const { return precision_; }
  /// Has linear() keep its weights in `packed`, ready for the tiles, as decoding does; nullptr stops that.
  void keep_packed(PackedWeights<T>* packed) { packed_weights_ = packed; }
  PackedWeights<T>* packed_weights() const { return packed_weights_; }

 private:
  friend class Var<T>;
  template <Real>
  friend class Scope;

  struct Node {
    Node(const char* op, const View<T>& value, Index serial) : op(op), value(value), serial(serial) {}

    const char* op;
    View<T> value;
    Index serial;
    T* grad = nullptr;       // from the pool: a recomputed block's gradients outlive its values
    T* kept_grad = nullptr;  // the sum of earlier passes' `grad`, which a later one must not send back again
    bool keeps_grad = false;
    bool asks_sink = false;  // to lend it memory for `grad`
    bool is_lent = false;
    std::uint32_t used_in_pass = 0;  // the last backward that took `grad` away
    void* closure = nullptr;         // in the arena
    void (*call)(void*, const View<const T>&) = nullptr;
    void (*destroy)(void*) = nullptr;
    GradientSink<T>* sink = nullptr;  // a parameter has this in place of a closure
    Parameter parameter{};

    bool sends_back() const { return call != nullptr || sink != nullptr; }
  };
  struct Mark {
    Index nodes = 0;
    detail::Arena::Mark memory;
  };

  Node& node_of(const Var<T>& x) {
    require(x.tape_ == this, "these Vars are on different tapes");
    require(x.index_ < length(nodes_) && nodes_[x.index_].serial == x.serial_,
            "this Var has outlived the Scope it was made in");
    return nodes_[x.index_];
  }
  GradientSlot<T> grad_slot(Node& node);
  View<T> grad_of(Node& node);
  void release(Node& node, T*& gradient);
  void retire_grad(Node& node);
  void run_closures(Index first_node);
  void backward_to(Index first_node, Var<T> y, View<const T> dy);
  void rewind(Mark mark);

  std::vector<Node> nodes_;
  detail::Arena arena_;
  detail::Pool gradients_;
  Index serials_ = 0;
  bool recording_ = true;
  Tracer* tracer_ = nullptr;
  Products products_ = Products::automatic;
  ProductPrecision precision_ = ProductPrecision::f32;
  PackedWeights<T>* packed_weights_ = nullptr;
  std::uint32_t passes_ = 0;  // of backward; a checkpoint's replay belongs to the pass around it
  bool in_backward_ = false;
  Index first_spoiled_ = -1;  // the first node that a failed backward left with a partial gradient
};

/// Whether ops remember how to compute their gradients.
enum class Recording { off, on };

/// Frees, when it ends, everything that was put on the tape since it began.
template <Real T>
class Scope {
 public:
  explicit Scope(Tape<T>& tape) : tape_(tape), start_{length(tape.nodes_), tape.arena_.mark()} {}
  Scope(Tape<T>& tape, Recording recording) : Scope(tape) { tape.recording_ = recording == Recording::on; }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    tape_.rewind(start_);
    tape_.recording_ = was_recording_;
  }

  /// Sends the gradient `dy` of `y` back through this scope's ops, into the Vars they read from outside.
  void backward(Var<T> y, View<const T> dy) const { tape_.backward_to(start_.nodes, y, dy); }

 private:
  Tape<T>& tape_;
  typename Tape<T>::Mark start_;
  bool was_recording_ = tape_.recording_;
};

}  // namespace deepnet
