#pragma once

namespace deepnet {

/// What computes matrix products. The results agree within rounding.
enum class Products {
  automatic,  ///< whichever of the two is faster at each shape
  blas,       ///< OpenBLAS
  tiles,      ///< deepnet's own register-tile kernel
};

}  // namespace deepnet
