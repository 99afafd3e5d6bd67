#pragma once

namespace deepnet {

/// What computes matrix products. The results agree within rounding.
enum class Products {
  automatic,  ///< whichever of the two is faster at each shape
  blas,       ///< OpenBLAS
  tiles,      ///< deepnet's own register-tile kernel
};

/// How exactly matrix products read their inputs. All sums, and everything that is stored, stay in float32.
enum class ProductPrecision {
  f32,   ///< as they are
  bf16,  ///< rounded to the nearest bfloat16, which has float32's range and 8 significant bits
};

}  // namespace deepnet
