#include "engine/memory.hpp"

#include <sys/mman.h>

#include <atomic>
#include <bit>

#include "engine/division.hpp"

// Under AddressSanitizer, memory that was rewound or given back is poisoned.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)(start), (void)(bytes))
#endif

namespace deepnet::detail {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kFirstChunk = Index{1} << 20;
constexpr Index kMostDoublings = 6;

std::atomic<Index> page_requests{0};

int size_class(Index bytes) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max(bytes, kCacheLine) - 1)));
}

}  // namespace

Index Pages::requests() { return page_requests; }

Pages::Pages(Index bytes) {
  if (bytes == 0) return;
  ++page_requests;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(start != MAP_FAILED, "out of memory: the system refused {} MiB", bytes >> 20);
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);  // a hint: a step walks more memory than the TLB covers
#endif
  start_ = {start, Unmap{bytes}};
}

void Pages::Unmap::operator()(void* start) const {
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  munmap(start, bytes);
}

void* Arena::allocate(Index bytes) {
  const Index padded = round_up(bytes, kCacheLine);
  if (top_.used > 0 && top_.used + padded > chunks_[top_.chunk].bytes())
    top_ = {top_.chunk + 1, 0, top_.total};
  if (top_.chunk == length(chunks_)) chunks_.emplace_back();

  Pages& chunk = chunks_[top_.chunk];
  if (chunk.bytes() == 0 || chunk.bytes() < padded) {
    chunk = Pages(std::max(padded, kFirstChunk << std::min(top_.chunk, kMostDoublings)));
    ASAN_POISON_MEMORY_REGION(chunk.as<void>(), chunk.bytes());
  }
  std::byte* start = chunk.as<std::byte>() + top_.used;
  top_.used += padded;
  top_.total += padded;
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  return start;
}

void Arena::rewind(Mark mark) {
  for (Index i = mark.chunk; i <= top_.chunk && i < length(chunks_); ++i) {
    const Index from = i == mark.chunk ? mark.used : 0;
    const Index to = i == top_.chunk ? top_.used : chunks_[i].bytes();
    ASAN_POISON_MEMORY_REGION(chunks_[i].as<std::byte>() + from, to - from);
  }
  top_ = mark;
}

void* Pool::take(Index bytes) {
  std::vector<void*>& idle = idle_[size_class(bytes)];
  // The extra lines keep equal blocks from sharing the same cache sets.
  if (idle.empty()) return arena_.allocate((Index{1} << size_class(bytes)) + 5 * kCacheLine);
  void* block = idle.back();
  idle.pop_back();
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::give_back(void* block, Index bytes) {
  ASAN_POISON_MEMORY_REGION(block, bytes);
  idle_[size_class(bytes)].push_back(block);
}

}  // namespace deepnet::detail
