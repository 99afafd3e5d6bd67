#pragma once

namespace deepnet {

/// What computes matrix products. The results agree within rounding.
enum class Products {
  automatic,  ///< whichever of the two is faster at each shape
  blas,       ///< OpenBLAS
  tiles,      ///< deepnet's own register-tile kernel
};

/// How exactly matrix products read their inputs. Everything that is stored stays in float32.
enum class ProductPrecision {
  f32,   ///< as they are
  bf16,  ///< rounded to the nearest bfloat16, which has float32's range and 8 significant bits
  i16,   ///< scaled and rounded to 16-bit integers, in the products that are large enough to gain by it
};

}  // namespace deepnet
