#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "engine/tensor.hpp"

namespace deepnet::detail {

/// Zeroed pages straight from the system. They cost no memory until they are written.
class Pages {
 public:
  Pages() = default;
  explicit Pages(Index bytes);

  template <typename T>
  T* as() const {
    return static_cast<T*>(start_.get());
  }
  Index bytes() const { return start_.get_deleter().bytes; }
  /// How many times this process has asked the system for pages.
  static Index requests();

 private:
  struct Unmap {
    Index bytes;
    void operator()(void* start) const;
  };
  std::unique_ptr<void, Unmap> start_{nullptr, Unmap{0}};
};

/// A stack of bytes: allocating moves a pointer up, and freeing any amount moves it back.
class Arena {
 public:
  struct Mark {
    Index chunk = 0;
    Index used = 0;   // of that chunk
    Index total = 0;  // of all chunks
  };

  /// Uninitialised, and aligned to a cache line.
  void* allocate(Index bytes);
  Mark mark() const { return top_; }
  void rewind(Mark mark);
  /// The bytes in use.
  Index bytes() const { return top_.total; }

 private:
  std::vector<Pages> chunks_;  // kept when rewound, so a repeated step allocates nothing
  Mark top_;
};

/// Blocks that come back in any order. The last one returned is lent first, while it is still in cache.
class Pool {
 public:
  void* take(Index bytes);
  void give_back(void* block, Index bytes);

 private:
  Arena arena_;
  std::array<std::vector<void*>, 64> idle_;  // by size, rounded up to a power of two
};

}  // namespace deepnet::detail
