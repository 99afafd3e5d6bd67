#include "tests/support.hpp"

namespace deepnet::test {

TEST_CASE("the tests' own distance sees an error beside an infinity, and in one") {
  using Values = std::vector<double>;
  CHECK(distance(Values{HUGE_VAL, 1, NAN}, Values{HUGE_VAL, 2, NAN}) == 0.5);
  CHECK(distance(Values{1}, Values{HUGE_VAL}) == HUGE_VAL);
  CHECK(distance(Values{-HUGE_VAL}, Values{HUGE_VAL}) == HUGE_VAL);
  CHECK(distance(Values{NAN}, Values{1}) == HUGE_VAL);
}

}  // namespace deepnet::test
