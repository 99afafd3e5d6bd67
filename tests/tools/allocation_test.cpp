#include <cstdlib>

#include "tests/scratch.hpp"
#include "tools/train/run.hpp"

// AddressSanitizer brings its own operator new, and the other builds are enough to count with.
#ifndef DEEPNET_SANITIZED
static std::atomic<long> allocations{0};

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a steady step allocates nothing, logging and all") {
  const deepnet::test::Scratch scratch;
  for (const int recompute : {0, 2}) {
    deepnet::tools::RunConfig config;
    config.save_dir = scratch / std::to_string(recompute);
    config.engine.recompute = recompute;
    config.model.dropout = 0.1;
    config.max_update = 30;
    std::vector<long> counts(31);
    deepnet::with_threads(1, [&] {
      deepnet::tools::Setup setup(config);
      deepnet::tools::Cluster alone;
      run_training(setup, alone, std::atomic<bool>{false}, [&](const auto& record) {
        counts[record.step] = allocations + deepnet::detail::Pages::requests();
      });
    });
    CHECK(counts[1] > 0);
    CHECK(counts[29] == counts[15]);  // the last update also validates
  }
}
#endif
