#include "engine/threads.hpp"

#include <numeric>

#include "tests/support.hpp"

namespace deepnet::test {

TEST_CASE("nested parallel loops visit everything once, with subnormals flushed on every thread") {
  const auto subnormal = [] {
    volatile float tiny = 1e-30F;
    return tiny * 1e-10F;
  };
  std::vector<int> visits(600);
  with_threads(4, [&] {
    parallel_for(20, [&](Index i) {
      parallel_for(30, [&](Index j) { visits[30 * i + j] += subnormal() == 0 ? 1 : 100; });
    });
  });
  CHECK(visits == std::vector<int>(600, 1));
  CHECK(subnormal() > 0);
}

TEST_CASE("an error in a parallel loop reaches the caller") {
  CHECK_REFUSED("at 7",
                with_threads(2, [] { parallel_for(20, [](Index i) { require(i != 7, "at {}", i); }); }));
}

TEST_CASE("a work queue gives each item to one worker, and starts none after a failure") {
  std::vector<Index> workers(100, -1);
  with_threads(3,
               [&] { work_queue(100, 2, [&](Index item, Index worker) { workers[item] += worker + 1; }); });
  CHECK(std::ranges::all_of(workers, [](Index worker) { return worker == 0 || worker == 1; }));

  Index started = 0;
  const auto failing = [&](Index /*item*/, Index /*worker*/) { fail("item {} fails", started++); };
  CHECK_REFUSED("item 0 fails", work_queue(100, 1, failing));
  CHECK(started == 1);
}

TEST_CASE("normal draws have the normal's moments, and depend only on the key") {
  const std::vector<double> draws = normals<double>(100'001, 5, 2);
  const auto moment = [&](int power) {
    return std::accumulate(draws.begin(), draws.end(), 0.0,
                           [&](double sum, double x) { return sum + std::pow(x / 2, power); }) /
           100'001;
  };
  CHECK(near(moment(1), 0, 0.015));
  CHECK(near(moment(2), 1, 0.02));
  CHECK(near(moment(4), 3, 0.15));
  CHECK(distance(normals<float>(9, 5), normals<double>(9, 5)) == 0);
  CHECK(Key(1).fold(2).fold(3).bits() != Key(1).fold(3).fold(2).bits());
  CHECK(Key(0).bits() == 0xe220a8397b1dcdaf);  // SplitMix64's first output; stored runs depend on it
}

}  // namespace deepnet::test
