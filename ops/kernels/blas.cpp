#include "ops/kernels/blas.hpp"

#include <cblas.h>

#include <cctype>
#include <condition_variable>
#include <limits>
#include <mutex>

namespace deepnet::kernels {
namespace {

/// A counting semaphore. libstdc++'s can lose a wake-up (GCC bug 104928).
class Semaphore {
 public:
  explicit Semaphore(int count) : count_(count) {}

  void acquire() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return count_ > 0; });
    --count_;
  }
  void release() {
    const std::lock_guard lock(mutex_);
    ++count_;
    released_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  int count_;
};

class Blas {
 public:
  static Blas& loaded() {
    static Blas blas;
    return blas;
  }
  /// Whether OpenBLAS uses narrower vectors than ours, as old releases do on CPUs they do not know.
  bool narrow() const { return narrow_; }
  Semaphore& callers() { return callers_; }

 private:
  // The serial build gives wrong products, silently, to two callers at once. The others take up to 64.
  Blas() : callers_(openblas_get_parallel() == 0 ? 1 : 60) {
    std::string core = openblas_get_corename();
    for (char& letter : core) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const bool avx512 = core == "skylakex" || core == "cooperlake" || core == "sapphirerapids";
    const bool avx2 = core == "haswell" || core == "zen" || core == "excavator";
    narrow_ = !avx512 && targets().front().vector_bits > (avx2 ? 256 : 128);
    openblas_set_num_threads(1);  // the threads are ours
  }

  bool narrow_ = false;
  Semaphore callers_;
};

/// How BLAS is told of a matrix.
struct Operand {
  template <typename T>
  explicit Operand(const Matrix<T>& x) {
    const bool by_rows = x.col_stride == 1 && (x.row_stride >= x.cols || x.rows == 1);
    const Index leading = by_rows ? std::max(x.row_stride, x.cols) : std::max(x.col_stride, x.rows);
    require(std::max({leading, x.rows, x.cols}) <= std::numeric_limits<blasint>::max(),
            "a {} by {} matrix is too large for OpenBLAS", x.rows, x.cols);
    order = by_rows ? CblasNoTrans : CblasTrans;
    stride = static_cast<blasint>(std::max<Index>(leading, 1));
  }
  CBLAS_TRANSPOSE order;
  blasint stride;
};

}  // namespace

template <Real T>
void gemm(Matrix<T> c, Matrix<const T> a, Matrix<const T> b, bool accumulate) {
  const Operand left(a);
  const Operand right(b);
  const Operand result(c);
  const auto call = [&](auto routine) {
    routine(CblasRowMajor, left.order, right.order, static_cast<blasint>(c.rows),
            static_cast<blasint>(c.cols), static_cast<blasint>(a.cols), 1, a.data, left.stride, b.data,
            right.stride, accumulate ? 1 : 0, c.data, result.stride);
  };
  Blas::loaded().callers().acquire();
  if (openblas_get_parallel() == OPENBLAS_OPENMP)
    openblas_set_num_threads(1);  // there the limit is per thread
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
  Blas::loaded().callers().release();
}

bool blas_is_fast() { return !Blas::loaded().narrow(); }

std::string blas_description() { return openblas_get_config(); }

std::string blas_advice() {
  if (openblas_get_parallel() == 0) {
    return "this OpenBLAS takes one caller at a time; install libopenblas-pthread-dev for wide models";
  }
  if (!Blas::loaded().narrow()) return "";
  return fmt::format(
      "OpenBLAS runs its {} kernels on this {} CPU, so deepnet's own do every product; "
      "a newer OpenBLAS, or OPENBLAS_CORETYPE={}, brings it back for the large ones",
      openblas_get_corename(), targets().front().name,
      targets().front().vector_bits == 512 ? "SkylakeX" : "Haswell");
}

template void gemm(Matrix<float>, Matrix<const float>, Matrix<const float>, bool);
template void gemm(Matrix<double>, Matrix<const double>, Matrix<const double>, bool);

}  // namespace deepnet::kernels
